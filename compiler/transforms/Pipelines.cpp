//===- Pipelines.cpp - The passes that every target begins with -----------===//

#include "compiler/transforms/Pipelines.h"

#include "compiler/transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace fractile {

void addVerification(OpPassManager &passes) {
  passes.addPass(createNormalise());
  passes.addPass(createVerifyKernel());
}

void addFusion(OpPassManager &passes, bool explains, bool mayStop) {
  passes.addPass(createExpandPowers());
  passes.addPass(createNarrowPositions());
  passes.addPass(createWidenProducts());
  passes.addPass(createForwardLoads());
  passes.addPass(createInsertChecks());
  passes.addPass(createResolveReshapes());
  passes.addPass(createHoistChecks());
  passes.addPass(createBindResults());
  passes.addPass(createZeroPadding());
  passes.addPass(createSimplify());
  passes.addPass(createRecompute());
  passes.addPass(createFuse({explains}));
  passes.addPass(createProveParallel({explains, mayStop}));
  // A loop over K, once merged, may leave the loops around it one statement.
  passes.addPass(createMergeLoops());
  passes.addPass(createForwardTemporaries({explains}));
  passes.addPass(createMergeLoops());
}

void addMatrixForm(OpPassManager &passes) {
  passes.addPass(createPeelBatches());
  passes.addPass(createOrderDigits());
  passes.addPass(createSimplify());
}

} // namespace fractile
