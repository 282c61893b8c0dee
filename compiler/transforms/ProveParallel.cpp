//===- ProveParallel.cpp - Finds independent iterations -------------------===//
//
// Needs simplified IR. Marks a loop `parallel` if, for each buffer that it
// writes, there is an axis on which every access of an iteration lies in an
// interval of that iteration's own. Says why when it cannot.
//
//   tile.loop parallel %i in %n {
//     %rows = tile.view %out[%i * 64, 0] [min(64, 200 - %i * 64), 99]
//     tile.move %x to %rows
//   }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PROVEPARALLEL
#include "compiler/transforms/Passes.h.inc"

/// Whether each iteration keeps to its own interval of `rootAxis`.
static bool separates(LoopOp loop, ArrayRef<Access> accesses,
                      unsigned rootAxis) {
  // The intervals start at `base`: the part of an offset that stays the same
  // throughout one iteration.
  const LinearForm &offset = accesses.front().coordinates[rootAxis].offset;
  int64_t pitch = std::abs(offset.factorOf(loop.getIndex()));
  LinearForm base;
  for (auto [atom, factor] : offset.terms())
    if (LinearForm term = LinearForm::ofAtom(atom) * factor;
        atom == loop.getIndex() || term.isInvariantIn(loop))
      base += term;

  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  for (const Access &access : accesses) {
    auto [low, high] = access.extent(rootAxis);
    least = std::min(least, lowerBound(low - base).value_or(INT64_MIN));
    most = std::max(most, upperBound(high - base).value_or(INT64_MAX));
  }
  int64_t width = 0;
  return pitch > 0 && !llvm::SubOverflow(most, least, width) && width < pitch;
}

/// A buffer through which iterations may affect each other.
static Value findSharedBuffer(LoopOp loop) {
  SmallVector<Touch> touches = touchesOf(loop);
  llvm::MapVector<Value, SmallVector<Access, 1>> written;
  for (const Touch &touch : touches)
    if (Value root = rootOf(touch.tile);
        touch.writes && !loop.getRegion().isAncestor(root.getParentRegion()))
      written[root];
  for (const Touch &touch : touches)
    if (auto *found = written.find(rootOf(touch.tile)); found != written.end())
      found->second.push_back(Access::of(touch.tile));

  for (const auto &[root, accesses] : written)
    if (llvm::any_of(accesses,
                     [](const Access &access) {
                       return isAlias(access.root.getDefiningOp());
                     }) ||
        llvm::none_of(llvm::seq(typeOf(root).getRank()), [&](unsigned axis) {
          return separates(loop, accesses, axis);
        }))
      return root;
  return {};
}

static void proveParallel(LoopOp loop) {
  if (rootsWrittenBy(loop).empty())
    return;
  std::string name = describeLoop(loop);
  if (Value shared = findSharedBuffer(loop)) {
    emitRemark(loop.getLoc())
        << name << " stays serial: it writes " << describeRoot(shared)
        << ", and two iterations may touch the same element";
  } else if (!collect<CheckOp>(loop).empty()) {
    emitRemark(loop.getLoc())
        << name << " stays serial: it may stop at a run-time check";
  } else {
    emitRemark(loop.getLoc()) << name << " is parallel";
    loop.setParallel(true);
  }
}

namespace {
struct ProveParallel : impl::ProveParallelBase<ProveParallel> {
  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>(proveParallel);
  }
};
} // namespace

} // namespace fractile
