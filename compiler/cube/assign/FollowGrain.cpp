//===- FollowGrain.cpp - Stores a temporary in the order of its source ----===//
//
// Needs statements. A local tile that is computed from transposed ones is
// stored transposed too, since the vector cores pay for turning a tile and the
// cube's loads do not.
//
//   t = w.T * scale   ->   the same, with t column-major
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cube/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FOLLOWGRAIN
#include "compiler/cube/Passes.h.inc"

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
  if (!buffer || !settled.insert(buffer).second || !statement.isElementwise() ||
      buffer.getResultNumber() || buffer.getStorage() || buffer.getLayout() ||
      llvm::any_of(aliasesOf(buffer), [&](Value alias) {
        return Access::of(alias).root != buffer;
      }))
    return;
  std::optional<unsigned> own = grainOf(dest);
  std::optional<unsigned> wanted;
  for (const Node &leaf : leavesOf(statement.getSource()))
    if (std::optional<unsigned> grain = grainOf(Access::of(leaf.tile));
        grain && (!wanted || grain == own))
      wanted = grain;
  if (!wanted || !own || wanted == own)
    return;
  StorageAttr plain = storageOf(buffer);
  SmallVector<int64_t> order(plain.getOrder());
  std::swap(order[dest.rootAxisOf(*own).value()],
            order[dest.rootAxisOf(*wanted).value()]);
  buffer.setStorageAttr(plain.with(order, plain.getBlocks()));
}

namespace {
struct FollowGrain : impl::FollowGrainBase<FollowGrain> {
  void runOnOperation() override {
    DenseSet<Value> settled;
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      followGrain(statement, settled);
  }
};
} // namespace

} // namespace fractile
