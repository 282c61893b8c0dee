//===- FollowGrain.cpp - Stores a temporary in the order of its source ----===//
//
// Needs statements. A local tile that is computed from transposed ones is
// stored in their order, since turning a tile costs vector work.
//
//   t = w.T * scale   ->   the same, with t column-major
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FOLLOWGRAIN
#include "compiler/transforms/Passes.h.inc"

/// The axis along which a tile that is no broadcast is contiguous.
static std::optional<unsigned> grainOf(const Access &access) {
  std::optional<unsigned> grain;
  for (auto [axis, size] : llvm::enumerate(access.sizes)) {
    if (provablyAtMost(size, 1))
      continue;
    if (!access.rootAxisOf(axis))
      return std::nullopt;
    if (access.runAlong(axis) > 1)
      grain = axis;
  }
  return grain;
}

static void followGrain(StatementOp statement, DenseSet<Value> &settled) {
  Access dest = Access::of(statement.getDest());
  auto buffer = dest.root.getDefiningOp<AllocOp>();
  if (!buffer || !settled.insert(buffer).second ||
      !(statement.isElementwise() || statement.getReduction()) ||
      buffer.getResultNumber() || buffer.getStorage() || buffer.getLayout() ||
      llvm::any_of(aliasesOf(buffer), [&](Value alias) {
        return Access::of(alias).root != buffer;
      }))
    return;
  std::optional<unsigned> own = grainOf(dest);
  std::optional<Access> model;
  for (const Node &leaf : leavesOf(statement.getSource()))
    if (std::optional<unsigned> grain =
            isTableOf(leaf.tile, statement.getDest())
                ? std::nullopt
                : grainOf(Access::of(leaf.tile));
        grain && (!model || grain == own))
      model = Access::of(leaf.tile);
  if (!model || !own || grainOf(*model) == own)
    return;
  auto axes =
      llvm::filter_to_vector(llvm::seq(dest.rank()), [&](unsigned axis) {
        return !provablyAtMost(dest.sizes[axis], 1);
      });
  auto places = llvm::map_to_vector(
      axes, [&](unsigned axis) { return dest.rootAxisOf(axis).value(); });
  std::ranges::sort(places);
  std::ranges::sort(axes, {}, [&](unsigned axis) {
    return std::tuple(axis == grainOf(*model), -model->pitchAlong(axis), axis);
  });
  StorageAttr plain = storageOf(buffer);
  SmallVector<int64_t> order(plain.getOrder());
  for (auto [place, axis] : llvm::zip_equal(places, axes))
    order[place] = dest.rootAxisOf(axis).value();
  buffer.setStorageAttr(plain.with(order, plain.getBlocks()));
}

namespace {
struct FollowGrain : impl::FollowGrainBase<FollowGrain> {
  using Base::Base;

  void runOnOperation() override {
    DenseSet<Value> settled;
    if (!operands)
      for (MatmulOp matmul : collect<MatmulOp>(getOperation()))
        for (const Node &node :
             memoryOf(matmul->getParentOfType<StatementOp>()))
          settled.insert(rootOf(node.tile));
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      followGrain(statement, settled);
  }
};
} // namespace

} // namespace fractile
