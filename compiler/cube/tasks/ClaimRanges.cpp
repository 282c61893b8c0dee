//===- ClaimRanges.cpp - Finds at run time that a loop is parallel --------===//
//
// Needs proved loops. Where offsets that are read from a tensor say what each
// iteration writes, as in a grouped product, the iterations first claim their
// ranges. They run together unless two overlap, and then one by one.
//
//   tile.loop %g in %n {       tile.loop %g in %n { cube.claim 0[lo, size] }
//     out[lo:hi] = ...    ->   tile.loop %a in (overlap ? %n : 1) {
//   }                            tile.loop parallel %b in (overlap ? 1 : %n) {
//                                  %g = %a + %b
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Independence.h"
#include "compiler/builders/IndexBuilder.h"
#include "compiler/builders/Rehearsal.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Nest.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_CLAIMRANGES
#include "compiler/cube/Passes.h.inc"

static bool comesFromData(Value index, LoopOp loop, DenseSet<Value> &seen) {
  Operation *op = index.getDefiningOp();
  if (op == nullptr || !loop->isProperAncestor(op) ||
      !seen.insert(index).second)
    return false;
  return isa<LoadOp>(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
           return comesFromData(operand, loop, seen);
         });
}

/// An axis on which the loop's data says where each use of `root` lies.
static std::optional<unsigned> findSteeredAxis(LoopOp loop, Value root) {
  for (unsigned axis : llvm::seq(typeOf(root).getRank())) {
    auto isSteered = [&](const Touch &touch) {
      if (rootOf(touch.tile) != root)
        return true;
      Access access = Access::of(touch.tile);
      DenseSet<Value> seen;
      return access.root == root &&
             llvm::any_of(access.coordinates[axis].offset.terms(),
                          [&](LinearForm::Term term) {
                            return comesFromData(term.atom, loop, seen);
                          });
    };
    if (llvm::all_of(touchesOf(loop), isSteered))
      return axis;
  }
  return std::nullopt;
}

static void claimAll(LoopOp loop, const DenseMap<Value, unsigned> &axes) {
  DenseMap<Value, uint64_t> ids;
  for (const Touch &touch : touchesOf(loop)) {
    auto found = axes.find(rootOf(touch.tile));
    if (found == axes.end())
      continue;
    Access access = Access::of(touch.tile);
    IndexBuilder builder(touch.op);
    auto [low, high] = access.extent(found->second);
    Walk walk = access.coordinates[found->second].walk;
    builder.when(
        builder.atMost(1, walk.moves() ? access.sizes[walk.axis] : 1), [&] {
          cube::ClaimOp::create(
              builder, ids.try_emplace(found->first, ids.size()).first->second,
              loop.getIndex(), builder.value(low),
              builder.value(high - low + 1));
        });
  }
  Rehearsal rehearsal(loop, loop);
  rehearsal.add(loop, [&](Operation *op) {
    if (!isa<cube::ClaimOp>(op))
      return false;
    rehearsal.copy(op);
    op->erase();
    return true;
  });
}

static void claimRanges(LoopOp loop) {
  if (loop.getParallel() || isOnDevice(loop) ||
      !collect<CheckOp>(loop).empty() ||
      llvm::any_of(collect<LoadOp>(loop), [&](LoadOp load) {
        return writesTo(loop, load.getSource());
      }))
    return;
  DenseMap<Value, unsigned> axes;
  for (Value root : sharedBuffersOf(loop)) {
    std::optional<unsigned> axis = findSteeredAxis(loop, root);
    if (!axis)
      return;
    axes[root] = *axis;
  }
  if (axes.empty())
    return;
  claimAll(loop, axes);

  IndexBuilder builder(loop);
  Value overlaps = builder.atMost(1, ask<cube::OverlapOp>(builder));
  Value count = loop.getCount();
  Value one = builder.value(1);
  loop.getCountMutable().set(
      arith::SelectOp::create(builder, overlaps, one, count));
  auto turns = LoopOp::create(
      builder, arith::SelectOp::create(builder, overlaps, count, one));
  loop->moveBefore(turns.getBody()->getTerminator());
  loop.setParallel(true);
  SmallVector<OpOperand *> uses(
      llvm::make_pointer_range(loop.getIndex().getUses()));
  // The minimum changes nothing, but keeps the index's bound in sight.
  Value index =
      builder.value(builder.min(LinearForm::ofAtom(turns.getIndex()) +
                                    LinearForm::ofAtom(loop.getIndex()),
                                LinearForm::of(count) - 1));
  for (OpOperand *use : uses)
    use->set(index);
  emitRemark(loop.getLoc())
      << describeLoop(loop)
      << " writes where its data says; if iterations overlap at run time, each "
         "is a phase of its own";
}

namespace {
struct ClaimRanges : impl::ClaimRangesBase<ClaimRanges> {
  void runOnOperation() override {
    // Of two loops, one inside the other, only the outer is tried.
    getOperation().walk<WalkOrder::PreOrder>([](LoopOp loop) {
      bool wasParallel = loop.getParallel();
      claimRanges(loop);
      return loop.getParallel() != wasParallel ? WalkResult::skip()
                                               : WalkResult::advance();
    });
  }
};
} // namespace

} // namespace fractile
