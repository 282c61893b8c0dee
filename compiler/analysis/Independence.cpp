//===- Independence.cpp - Whether a loop's iterations affect each other ---===//

#include "compiler/analysis/Independence.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Collect.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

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

SmallVector<Value> sharedBuffersOf(LoopOp loop) {
  SmallVector<Touch> touches = touchesOf(loop);
  llvm::MapVector<Value, SmallVector<Access, 1>> written;
  for (const Touch &touch : touches)
    if (Value root = rootOf(touch.tile);
        touch.writes && !loop.getRegion().isAncestor(root.getParentRegion()))
      written[root];
  for (const Touch &touch : touches)
    if (auto *found = written.find(rootOf(touch.tile)); found != written.end())
      found->second.push_back(Access::of(touch.tile));

  SmallVector<Value> shared;
  for (const auto &[root, accesses] : written)
    if (llvm::any_of(accesses,
                     [](const Access &access) {
                       return isAlias(access.root.getDefiningOp());
                     }) ||
        llvm::none_of(llvm::seq(typeOf(root).getRank()), [&](unsigned axis) {
          return separates(loop, accesses, axis);
        }))
      shared.push_back(root);
  return shared;
}

std::optional<std::string> whySerial(LoopOp loop, bool mayStop) {
  if (SmallVector<Value> shared = sharedBuffersOf(loop); !shared.empty())
    return "it writes " + describeRoot(shared.front()) +
           ", and two iterations may touch the same element";
  if (!mayStop && !collect<CheckOp>(loop).empty())
    return "it may stop at a run-time check";
  return std::nullopt;
}

} // namespace fractile
