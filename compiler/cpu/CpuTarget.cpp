//===- CpuTarget.cpp - The targets "cpu" and "cpu:<name>" -----------------===//

#include "compiler/cpu/CpuTarget.h"

#include "compiler/cpu/Passes.h"
#include "compiler/cpu/isa/Cpus.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Pipelines.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace fractile {

#define GEN_PASS_REGISTRATION
#include "compiler/cpu/Passes.h.inc"

constexpr std::array kFields{
    TilingField{"transposed", TilingField::Flag},
    TilingField{"scheme", TilingField::Word, "outer, dot, scaled"},
    TilingField{
        "instruction", TilingField::Word,
        "fma, mul, pmaddwd1, pmaddwd, pmaddubsw, psignb, vpdpbusd, vdpbf16ps, "
        "amx-int8, amx-bf16, sdot, udot, usdot, smmla, ummla, usmmla, bfdot, "
        "bfmmla"},
    TilingField{"mr", TilingField::Size},
    TilingField{"nr", TilingField::Size},
    TilingField{"mc", TilingField::Size},
    TilingField{"kc", TilingField::Size},
    TilingField{"nc", TilingField::Size},
    TilingField{"pack_lhs", TilingField::Flag},
    TilingField{"pack_rhs", TilingField::Flag},
    TilingField{"edge_dots", TilingField::Flag},
    TilingField{"prefetch", TilingField::Flag},
    TilingField{"threads", TilingField::Word, "any, rows, columns, none"},
    TilingField{"vec_unroll", TilingField::SizeOrZero},
    TilingField{"vec_rows", TilingField::SizeOrZero},
    TilingField{"vec_threads", TilingField::SizeOrZero},
};

namespace {

class CpuTarget : public Target {
public:
  CpuTarget(Machine machine, SourcePrinter printSource)
      : machine(std::move(machine)), printSource(printSource) {}

  StringRef noun() const override { return "CPU"; }
  StringRef model() const override { return machine.isa.name; }
  StringRef dialect() const override { return "cpu"; }
  ArrayRef<TilingField> tilingFields() const override { return kFields; }
  Emitter emitter() const override {
    return {machine, /*optimises=*/true, printSource};
  }

  void addPasses(OpPassManager &passes, Stage stage,
                 Survey *survey) const override {
    passes.addPass(createSpareSubnormals());
    passes.addPass(createRoundSharedHalves());
    passes.addPass(createRaiseGathers());
    addFusion(passes, /*explains=*/true, /*mayStop=*/true);
    passes.addPass(createLengthenReductions());
    passes.addPass(createSplitReductions());
    passes.addPass(createSplitConcatenations());
    passes.addPass(createFollowGrain());
    passes.addPass(createFuseProducts());
    passes.addPass(createFoldBatches());
    addMatrixForm(passes);
    if (stage >= Stage::Tiled) {
      passes.addPass(createFuseRows(survey));
      passes.addPass(createShareSums());
      passes.addPass(createExplainTemporaries());
      passes.addPass(createBoundBuffers());
      passes.addPass(createVersionMatmuls(survey));
      passes.addPass(createPlanMatmuls(survey));
      passes.addPass(createHoistPacks());
      passes.addPass(createDistribute(survey));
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
      passes.addPass(createLowerScans());
      passes.addPass(createLowerSorts());
      passes.addPass(createLengthenRows());
      passes.addPass(createLowerMoves(survey));
    }
  }

  runtime::Outcome run(const runtime::Signature &signature,
                       runtime::Entry entry,
                       std::span<runtime::Argument> arguments,
                       const runtime::LaunchOptions &options) const override {
    return runtime::launch(signature, entry, arguments, options);
  }

private:
  Machine machine;
  SourcePrinter printSource;
};

} // namespace

std::unique_ptr<Target> createCpuTarget(Machine machine,
                                        SourcePrinter printSource) {
  return std::make_unique<CpuTarget>(std::move(machine), printSource);
}

static std::unique_ptr<Target> create(StringRef name) {
  if (name == "cpu")
    return createCpuTarget(hostMachine());
  std::optional<Machine> machine =
      name.consume_front("cpu:") ? findMachine(name) : std::nullopt;
  return machine ? createCpuTarget(std::move(*machine)) : nullptr;
}

static std::string describeNames() {
  return "'cpu', or 'cpu:' and LLVM's name for an x86-64 or AArch64 CPU, "
         "such as 'cpu:x86-64-v3' or 'cpu:neoverse-n1'";
}

const TargetFamily kCpuFamily{
    create, describeNames,
    [](DialectRegistry &registry) { registry.insert<cpu::CpuDialect>(); },
    registerCpuPasses};

} // namespace fractile
