//===- SetTarget.cpp - Names the target -----------------------------------===//
//
// Sets `tile.target` on the module, for the passes that plan and lower, and
// checks that a tiling has only that target's fields.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/support/Choices.h"
#include "compiler/transforms/Targets.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SETTARGET
#include "compiler/Passes.h.inc"

namespace {
struct SetTarget : impl::SetTargetBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (llvm::Error error = describeTargetNamed(target).takeError()) {
      emitError(UnknownLoc::get(&getContext()), toString(std::move(error)));
      return signalPassFailure();
    }
    SmallVector<cube::PhaseOp> phases = collect<cube::PhaseOp>(getOperation());
    bool isCube = runtime::cube::findChip(target) != nullptr;
    if (failed(verifyTiling(getOperation(), isCube)))
      return signalPassFailure();
    if (!phases.empty() && !isCube) {
      phases.front().emitOpError("needs a cube target, not '") << target << "'";
      return signalPassFailure();
    }
    getOperation()->setAttr(TileDialect::kTargetAttr,
                            StringAttr::get(&getContext(), target));
  }
};
} // namespace

} // namespace fractile
