//===- HoistPacks.cpp - Packs once for a whole loop -----------------------===//
//
// Needs planned matmuls. Where a loop would pack the same right operand in each
// iteration, packs all of it ahead of the outermost such loop, unless it is
// huge.
//
//   tile.loop %i in %n {            %packed = tile.alloc ... in <panels>
//     tile.matmul %rows, %b    ->   tile.move %b to %packed
//   }                               tile.loop %i in %n {
//                                     tile.matmul %rows, %packed
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/matmul/Packs.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

#define GEN_PASS_DEF_HOISTPACKS
#include "compiler/cpu/Passes.h.inc"

/// Of 32 bits at most, so a pack takes up to 32 MiB. A larger one would come
/// from memory each time, as its source does.
constexpr int64_t kMostPackedElements = 8 << 20;

static bool isInvariantIn(LoopOp loop, Value tile) {
  auto isInvariant = [&](const LinearForm &form) {
    return form.isInvariantIn(loop);
  };
  return llvm::all_of(nodesOf(tile),
                      [&](const Node &node) {
                        return llvm::all_of(sizesOf(node.tile), isInvariant);
                      }) &&
         llvm::all_of(leavesOf(tile), [&](const Node &leaf) {
           Access access = Access::of(leaf.tile);
           return !loop.getRegion().isAncestor(access.root.getParentRegion()) &&
                  llvm::all_of(access.coordinates,
                               [&](const Access::Coordinate &coordinate) {
                                 return isInvariant(coordinate.offset);
                               }) &&
                  !writesTo(loop, access.root);
         });
}

/// The outermost loop around `matmul` that its right operand can leave. It does
/// not leave a condition or a check, either of which may guard its bounds.
static LoopOp findLoopToLeave(MatmulOp matmul) {
  LoopOp outermost;
  for (auto loop = dyn_cast<LoopOp>(matmul->getParentOp()->getParentOp());
       loop && isInvariantIn(loop, matmul.getRhs()) &&
       collect<CheckOp>(loop).empty();
       loop = dyn_cast<LoopOp>(loop->getParentOp())) {
    outermost = loop;
    // A loop that may not run must stay outside, to guard the pack.
    if (!provablyAtMost(1, LinearForm::of(loop.getCount())))
      break;
  }
  return outermost;
}

static void hoistPack(MatmulOp matmul) {
  PlanAttr plan = planOf(matmul);
  LoopOp loop = plan && plan.getRhs() == Packing::PerBlock
                    ? findLoopToLeave(matmul)
                    : nullptr;
  Forms sizes = sizesOf(matmul.getRhs());
  std::optional<int64_t> k = upperBound(sizes[0]);
  std::optional<int64_t> n = upperBound(sizes[1]);
  if (!loop || k <= 0 || n <= 0 || *k > kMostPackedElements / *n)
    return;

  StatementBuilder builder(loop);
  // Windows that overlap are many times the size of their image.
  if (llvm::any_of(leavesOf(matmul.getRhs()), [&](const Node &leaf) {
        return IndexMap(builder, Access::of(leaf.tile)).overlaps();
      }))
    return;
  builder.setLoc(matmul.getLoc());
  RhsPacker packer(builder, plan, matmul.getLhs(), matmul.getRhs());
  Value buffer = packer.alloc(*k, *n);
  builder.when(builder.atMost(1, LinearForm::of(loop.getCount())),
               [&] { packer.pack(matmul.getRhs(), buffer); });
  replaceOperand(matmul.getRhsMutable(), builder.corner(buffer, sizes));
  matmul.setPlanAttr(
      PlanAttr::get(plan.getContext(), plan.getScheme(), plan.getRows(),
                    plan.getColumns(), plan.getMc(), plan.getKc(), plan.getNc(),
                    plan.getLhs(), Packing::Ahead, plan.getPrefetch(),
                    plan.getThreads(), plan.getInstruction(), plan.getUnit()));
  emitRemark(matmul.getLoc())
      << "the right operand is packed once, ahead of " << describeLoop(loop);
}

namespace {
struct HoistPacks : impl::HoistPacksBase<HoistPacks> {
  void runOnOperation() override {
    llvm::for_each(collect<MatmulOp>(getOperation()), hoistPack);
  }
};
} // namespace

} // namespace fractile
