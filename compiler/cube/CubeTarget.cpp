//===- CubeTarget.cpp - The targets "cube" and "cube:<chip>" --------------===//

#include "compiler/cube/CubeTarget.h"

#include "compiler/cpu/isa/Cpus.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Pipelines.h"
#include "runtime/cube/Emulator.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

#define GEN_PASS_REGISTRATION
#include "compiler/cube/Passes.h.inc"

constexpr std::array kFields{
    TilingField{"m_l0", TilingField::Size},
    TilingField{"m_l1", TilingField::Size},
    TilingField{"k_l0", TilingField::Size},
    TilingField{"k_l1", TilingField::Size},
    TilingField{"n_l0", TilingField::Size},
    TilingField{"n_l1", TilingField::Size},
    TilingField{"split_k", TilingField::Size},
    TilingField{"lhs_bypass", TilingField::Flag},
    TilingField{"rhs_bypass", TilingField::Flag},
    TilingField{"double_buffer", TilingField::Flag},
    TilingField{"tile_h", TilingField::SizeOrZero},
    TilingField{"tile_w", TilingField::SizeOrZero},
    TilingField{"tile_batch", TilingField::SizeOrZero},
    TilingField{"tile_kh", TilingField::SizeOrZero},
    TilingField{"tile_kw", TilingField::SizeOrZero},
    TilingField{"stages", TilingField::SizeOrZero},
    TilingField{"block_rows", TilingField::SizeOrZero},
    TilingField{"block_columns", TilingField::SizeOrZero},
    TilingField{"vec_size", TilingField::SizeOrZero},
    TilingField{"vec_columns", TilingField::SizeOrZero},
    TilingField{"vec_shape", TilingField::Shape},
};

namespace {

class CubeTarget : public Target {
public:
  explicit CubeTarget(const Chip &chip) : chip(chip) {}

  StringRef noun() const override { return "cube"; }
  StringRef model() const override { return chip.name; }
  StringRef dialect() const override { return "cube"; }
  bool placesTiles() const override { return true; }
  bool runsItsOwnIr() const override { return true; }
  ArrayRef<TilingField> tilingFields() const override { return kFields; }

  /// The host runs the loops, and hands each instruction to the emulator.
  Emitter emitter() const override {
    return {hostMachine(), /*optimises=*/false};
  }

  /// The cube rounds every step and keeps subnormals, and its cores share a
  /// batch as it is, so it needs none of the CPU's first passes.
  void addPasses(OpPassManager &passes, Stage stage,
                 Survey *survey) const override {
    passes.addPass(createRefuseForeign());
    passes.addPass(createInsertCubeChecks());
    passes.addPass(createBindPlaces());
    addFusion(passes, /*explains=*/false);
    passes.addPass(createSplitReductions());
    passes.addPass(createFinishProducts());
    passes.addPass(createForwardTemporaries({/*explains=*/false}));
    passes.addPass(createAddInPlace());
    passes.addPass(createClaimRanges());
    passes.addPass(createSimplify());
    passes.addPass(createChainImages());
    passes.addPass(createFormTasks(survey));
    addMatrixForm(passes);
    if (stage >= Stage::Tiled) {
      passes.addPass(createPlaceImages());
      passes.addPass(createPlanCubeMatmuls(survey));
      passes.addPass(createCutLongCubeProducts());
      passes.addPass(createSplitStatements());
      passes.addPass(createFollowGrain({/*operands=*/true}));
      passes.addPass(createKeepSums());
      passes.addPass(createKeepOperands());
      passes.addPass(createAssignCores(survey));
      passes.addPass(createBlockRows());
      passes.addPass(createChooseHomes());
      passes.addPass(createLowerCubeMatmuls());
      passes.addPass(createPeelBorders());
      passes.addPass(createExpandUnfolds());
      passes.addPass(createLowerVectorMoves(survey));
      passes.addPass(createOpenPhases());
    }
    if (stage >= Stage::Layout) {
      passes.addPass(createSchedule());
      passes.addPass(createDealTasks());
      passes.addPass(createVerifyChip());
      passes.addPass(createSimplify());
    }
    if (stage >= Stage::Vector)
      passes.addPass(createEncodeInstructions());
  }

  runtime::Outcome run(const runtime::Signature &signature,
                       runtime::Entry entry,
                       std::span<runtime::Argument> arguments,
                       const runtime::LaunchOptions &options) const override {
    return runtime::cube::emulate(chip, signature, entry, arguments, options);
  }

private:
  const Chip &chip;
};

} // namespace

static std::unique_ptr<Target> create(StringRef name) {
  const Chip *chip = runtime::cube::findChip(name);
  return chip != nullptr ? std::make_unique<CubeTarget>(*chip) : nullptr;
}

static std::string describeNames() {
  auto quote = [](const Chip &chip) {
    return "'cube:" + std::string(chip.name) + "'";
  };
  return llvm::join(llvm::map_range(runtime::cube::kChips, quote), ", or ");
}

const TargetFamily kCubeFamily{
    create, describeNames,
    [](DialectRegistry &registry) { registry.insert<cube::CubeDialect>(); },
    registerCubePasses};

} // namespace fractile
