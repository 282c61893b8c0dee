//===- SetTarget.cpp - Names the target -----------------------------------===//
//
// Sets `tile.target` on the module, for the passes that plan and lower, and
// checks that the kernel has only that target's ops and tiling fields. Drops
// each `tile.place` that means nothing to it.
//
//===----------------------------------------------------------------------===//

#include "compiler/target/Choices.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SETTARGET
#include "compiler/transforms/Passes.h.inc"

namespace {
struct SetTarget : impl::SetTargetBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Expected<const Target &> found =
        TargetFinder::of(&getContext()).find(target);
    if (!found) {
      emitError(UnknownLoc::get(&getContext()), toString(found.takeError()));
      return signalPassFailure();
    }
    if (failed(verifyTiling(getOperation(), *found)))
      return signalPassFailure();
    for (LoopOpInterface loop : collect<LoopOpInterface>(getOperation()))
      if (StringRef dialect = loop->getName().getDialectNamespace();
          loop.runsOnDevice() && dialect != found->dialect()) {
        loop->emitOpError("needs a ")
            << dialect << " target, not '" << target << "'";
        return signalPassFailure();
      }
    if (!found->placesTiles())
      for (PlaceOp place : collect<PlaceOp>(getOperation()))
        place.erase();
    getOperation()->setAttr(TileDialect::kTargetAttr,
                            StringAttr::get(&getContext(), target));
  }
};
} // namespace

} // namespace fractile
