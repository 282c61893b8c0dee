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

#include "compiler/analysis/Independence.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PROVEPARALLEL
#include "compiler/transforms/Passes.h.inc"

namespace {
struct ProveParallel : impl::ProveParallelBase<ProveParallel> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>([&](LoopOp loop) {
      if (rootsWrittenBy(loop).empty())
        return;
      std::optional<std::string> reason = whySerial(loop, mayStop);
      loop.setParallel(!reason);
      if (explains)
        emitRemark(loop.getLoc())
            << describeLoop(loop)
            << (reason ? " stays serial: " + *reason : " is parallel");
    });
  }
};
} // namespace

} // namespace fractile
