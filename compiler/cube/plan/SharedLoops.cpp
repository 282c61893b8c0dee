//===- SharedLoops.cpp - The loops that the cores share -------------------===//

#include "compiler/cube/plan/SharedLoops.h"

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"

using namespace mlir;

namespace fractile {

using namespace tile;

SmallVector<LoopOp> loopsSharedWith(StatementOp statement) {
  SmallVector<LoopOp> loops;
  for (Operation *inner = statement;; inner = loops.back()) {
    auto loop = dyn_cast<LoopOp>(inner->getParentOp());
    if (!loop || !loop.getParallel() ||
        !llvm::all_of(*loop.getBody(), [&](Operation &op) {
          // Every core reads each index, so none may change one.
          if (auto load = dyn_cast<LoadOp>(op))
            return !writesTo(loop, load.getSource());
          return &op == inner ||

                 isMemoryEffectFree(&op);
        }))
      return loops;
    loops.push_back(loop);
  }
}

int64_t tripsOf(LoopOp loop) {
  return std::max<int64_t>(
      upperBound(LinearForm::of(loop.getCount())).value_or(1), 1);
}

int64_t repeatsOf(StatementOp statement) {
  constexpr int64_t plenty = 1 << 20;
  int64_t repeats = 1;
  for (LoopOp loop : loopsSharedWith(statement))
    repeats = std::min(repeats * std::min(tripsOf(loop), plenty), plenty);
  return repeats;
}

} // namespace fractile
