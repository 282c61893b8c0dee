//===- MachineCode.cpp - From the LLVM dialect to an object ---------------===//

#include "compiler/emit/MachineCode.h"

#include "mlir/IR/Operation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/CGSCCPassManager.h"
#include "llvm/Analysis/LoopAnalysisManager.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace fractile {

/// The IR arrives vectorised, unrolled and hoisted, so it needs only tidying;
/// `-O3` finds nothing more and takes several times as long.
constexpr StringLiteral kOptimizations = "function(early-cse,simplifycfg)";

/// Optional passes of the back end that take over a third of its time, and redo
/// what our own lowering has done or look for what it never emits.
constexpr std::array kNeedlessPasses{"canon-freeze",
                                     "loop-reduce",
                                     "mergeicmps",
                                     "expand-memcmp",
                                     "consthoist",
                                     "partially-inline-libcalls",
                                     "replace-with-veclib",
                                     "interleaved-access",
                                     "x86-partial-reduction",
                                     "x86-domain-reassignment",
                                     "early-tailduplication",
                                     "stack-coloring",
                                     "early-ifcvt",
                                     "machine-combiner",
                                     "x86-cmov-conversion",
                                     "machine-cse",
                                     "machine-sink",
                                     "x86-optimize-leas",
                                     "x86-cf-opt",
                                     "x86-avoid-sfb",
                                     "machine-scheduler",
                                     "postra-machine-sink",
                                     "shrink-wrap",
                                     "machine-latecleanup",
                                     "tailduplication",
                                     "x86-execution-domain-fix",
                                     "x86-fixup-bw-insts",
                                     "x86-fixup-vector-constants"};

static void optimize(Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager graphs;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, graphs, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, kOptimizations));
  passes.run(module, modules);
}

/// A copy, since a machine that has selected instructions hastily stays so.
static std::shared_ptr<TargetMachine> unoptimizing(const TargetMachine &model) {
  return std::shared_ptr<TargetMachine>(model.getTarget().createTargetMachine(
      model.getTargetTriple(), model.getTargetCPU(),
      model.getTargetFeatureString(), model.Options, model.getRelocationModel(),
      model.getCodeModel(), CodeGenOptLevel::None));
}

namespace {

/// Leaves out `kNeedlessPasses`. LLVM's own flags for that are global.
class LeanPassManager : public legacy::PassManager {
public:
  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    if (info != nullptr &&
        is_contained(kNeedlessPasses, info->getPassArgument()))
      skipped.emplace_back(pass);
    else
      PassManager::add(pass);
  }

private:
  std::vector<std::unique_ptr<Pass>> skipped;
};

} // namespace

std::optional<std::string> emitMachineCode(mlir::Operation *module,
                                           const Emitter &emitter,
                                           Format format) {
  LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<Module> translated = mlir::translateModuleToLLVMIR(
      module, context, "kernel", /*disableVerification=*/true);
  if (!translated)
    return std::nullopt;
  std::shared_ptr<TargetMachine> chosen =
      emitter.optimises ? emitter.machine.backEnd
                        : unoptimizing(*emitter.machine.backEnd);
  TargetMachine &machine = *chosen;
  translated->setTargetTriple(machine.getTargetTriple());
  translated->setDataLayout(machine.createDataLayout());
  if (emitter.optimises)
    optimize(*translated, machine);

  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  if (format == Format::LLVMIR) {
    translated->print(stream, nullptr);
    return std::string(bytes);
  }
  LeanPassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr,
                              format == Format::Object
                                  ? CodeGenFileType::ObjectFile
                                  : CodeGenFileType::AssemblyFile);
  passes.run(*translated);
  return std::string(bytes);
}

} // namespace fractile
