//===- Pipelines.cpp - The order of the passes ----------------------------===//

#include "compiler/driver/Pipelines.h"

#include "compiler/driver/Targets.h"
#include "compiler/emit/Passes.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Pipelines.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;

namespace fractile {

#define GEN_PASS_REGISTRATION
#include "compiler/transforms/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "compiler/emit/Passes.h.inc"

void buildPipeline(OpPassManager &passes, StringRef name, Stage stage,
                   Survey *survey) {
  passes.addPass(createSetTarget({name.str()}));
  llvm::Expected<const Target &> target = findTarget(name);
  if (!target) {
    // That pass reports it.
    consumeError(target.takeError());
    return;
  }
  target->addPasses(passes, stage, survey);
  if (stage >= Stage::Lowered)
    passes.addPass(createLowerScalars());
  if (stage >= Stage::Lowered && target->emitter().printSource == nullptr) {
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
        addVerification(passes);
        buildPipeline(passes, options.target, stage);
      });
}

void registerPassesAndPipelines() {
  registerTransformPasses();
  registerEmitPasses();
  for (const TargetFamily *family : targetFamilies())
    family->registerPasses();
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
                  func::FuncDialect, LLVM::LLVMDialect, scf::SCFDialect,
                  tile::TileDialect, vector::VectorDialect>();
  registerTargets(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

} // namespace fractile
