//===- Pipelines.cpp - The order of the passes ----------------------------===//

#include "compiler/driver/Pipelines.h"

#include "compiler/Passes.h"
#include "runtime/cube/Chip.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;

namespace fractile {

#define GEN_PASS_REGISTRATION
#include "compiler/Passes.h.inc"

static void addPreparation(OpPassManager &passes, bool isCube) {
  // It reads hints, which verification drops.
  if (!isCube)
    passes.addPass(createSpareSubnormals());
  passes.addPass(createVerifyKernel());
  // The cube rounds every step.
  if (!isCube)
    passes.addPass(createRoundSharedHalves());
  passes.addPass(createWidenProducts());
  passes.addPass(createForwardLoads());
  passes.addPass(createInsertChecks());
  passes.addPass(createResolveReshapes());
  passes.addPass(createHoistChecks());
  passes.addPass(createBindResults());
  passes.addPass(createZeroPadding());
  passes.addPass(createSimplify());
  passes.addPass(createRecompute());
  passes.addPass(createFuse());
  passes.addPass(createProveParallel());
  passes.addPass(createMergeLoops());
  passes.addPass(createForwardTemporaries());
  passes.addPass(createSplitReductions());
  // The cube's cores share a batch as it is.
  if (!isCube)
    passes.addPass(createFoldBatches());
  passes.addPass(createPeelBatches());
  passes.addPass(createOrderDigits());
  passes.addPass(createSimplify());
}

static void addCpuPasses(OpPassManager &passes, Stage stage) {
  if (stage >= Stage::Tiled) {
    passes.addPass(createFuseRows());
    passes.addPass(createBoundBuffers());
    passes.addPass(createVersionMatmuls());
    passes.addPass(createPlanMatmuls());
    passes.addPass(createHoistPacks());
    passes.addPass(createDistribute());
    passes.addPass(createCutLongProducts());
    passes.addPass(createTileMatmuls());
  }
  if (stage >= Stage::Layout) {
    passes.addPass(createPackOperands());
    passes.addPass(createPeelBorders());
    passes.addPass(createExpandUnfolds());
  }
  if (stage >= Stage::Vector) {
    passes.addPass(createLowerMmas());
    passes.addPass(createLowerReductions());
    passes.addPass(createLowerMoves());
  }
}

static void addCubePasses(OpPassManager &passes, Stage stage) {
  if (stage >= Stage::Tiled) {
    passes.addPass(createPlaceImages());
    passes.addPass(createPlanCubeMatmuls());
    passes.addPass(createCutLongProducts());
    passes.addPass(createSplitStatements());
    passes.addPass(createLowerCubeMatmuls());
    passes.addPass(createPeelBorders());
    passes.addPass(createExpandUnfolds());
    passes.addPass(createLowerVectorMoves());
  }
  if (stage >= Stage::Layout) {
    passes.addPass(createDoubleBuffer());
    passes.addPass(createAssignAddresses());
    passes.addPass(createInsertFlags());
    passes.addPass(createVerifyChip());
  }
  if (stage >= Stage::Vector)
    passes.addPass(createEncodeInstructions());
}

void buildPipeline(OpPassManager &passes, StringRef target, Stage stage) {
  passes.addPass(createSetTarget({target.str()}));
  bool isCube = runtime::cube::findChip(target) != nullptr;
  addPreparation(passes, isCube);
  if (isCube)
    addCubePasses(passes, stage);
  else
    addCpuPasses(passes, stage);
  if (stage >= Stage::Lowered) {
    passes.addPass(createLowerScalars());
    passes.addPass(createLowerToAbi());
    passes.addPass(createOutlineTasks());
    passes.addPass(createLowerLoops());
    passes.addPass(createLowerToLLVM());
  } else if (stage > Stage::Prepared) {
    // For the reader only: lowering has no need of it.
    passes.addPass(createSimplify());
  }
}

namespace {
struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("As in ft.target"),
                             llvm::cl::init("cpu")};
};
} // namespace

static void registerPipeline(StringRef flag, StringRef summary, Stage stage) {
  PassPipelineRegistration<PipelineOptions>(
      flag, summary,
      [stage](OpPassManager &passes, const PipelineOptions &options) {
        buildPipeline(passes, options.target, stage);
      });
}

void registerPassesAndPipelines() {
  registerPasses();
  registerPipeline("fractile-prepare", "Check, fuse and prove a kernel",
                   Stage::Prepared);
  registerPipeline("fractile-tiled", "Compile to the 'tiled' stage",
                   Stage::Tiled);
  registerPipeline("fractile-layout", "Compile to the 'layout' stage",
                   Stage::Layout);
  registerPipeline("fractile-vector", "Compile to loops over vectors",
                   Stage::Vector);
  registerPipeline("fractile-llvm", "Compile to the LLVM dialect",
                   Stage::Lowered);
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  cube::CubeDialect, func::FuncDialect, LLVM::LLVMDialect,
                  scf::SCFDialect, tile::TileDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

} // namespace fractile
