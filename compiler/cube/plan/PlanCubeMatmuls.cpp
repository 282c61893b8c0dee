//===- PlanCubeMatmuls.cpp - Plans each matmul for the cube ---------------===//
//
// Needs statements with two axes. Guarantees a `#cube.plan` that fits the
// chip on each matmul: a forced tiling, else the user's, else a default.
// A tiling that does not fit is an error that names one which does.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/plan/CubePlanner.h"
#include "compiler/cube/plan/Image.h"
#include "compiler/cube/tasks/Homes.h"
#include "compiler/target/Choices.h"
#include "compiler/target/Diagnostics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PLANCUBEMATMULS
#include "compiler/cube/Passes.h.inc"

using cube::Space;

static LogicalResult checkTiling(MatmulOp matmul, const CubeTiling &tiling,
                                 const Chip &chip, StringRef origin) {
  if (std::optional<std::string> flaw = tiling.findFlaw())
    return emitError(matmul.getLoc(), *flaw);
  std::optional<CubeTiling::Overflow> overflow = tiling.findOverflow(chip);
  if (!overflow)
    return success();
  return emitCapacityError(
      matmul.getLoc(),
      llvm::formatv("{0} needs {1} bytes for {2} and has {3}",
                    nameOf(overflow->space), overflow->bytes, overflow->what,
                    chip.bytes[toRuntime(overflow->space)]),
      "Lower the sizes in " + origin + "; " +
          tiling.shrunkToFit(chip).describeChanges(tiling) + " fits.");
}

/// Whether the operand is in fractals already. A bypass cannot transpose.
static bool canBypass(MatmulOp matmul, Value operand) {
  Access access = Access::of(operand);
  return !isComputed(operand) &&
         access.elementType() == typeInL0(matmul, operand) &&
         access.layoutAlong(1).isBlocked() && access.runAlong(1) > 1;
}

/// The same for a filter, whose fractals are those of L0B.
static bool canFilterBypass(StatementBuilder &builder, const Image &image,
                            MatmulOp matmul) {
  Value filter = matmul.getRhs();
  if (isComputed(filter) ||
      typeOf(filter).getElementType() != typeInL0(matmul, filter))
    return false;
  std::optional<Access> run = image.sample(builder, filter, 0, 1);
  return run && run->layoutAlong(0).isBlocked() && run->runAlong(0) > 1 &&
         run->pitchAlong(1) == runtime::cube::kBlockBytes;
}

/// Takes fewer channels at a time, so that L1 has two slots for a rectangle
/// which all taps share.
static void fitRectangle(CubeTiling &tiling, const Image &image,
                         const Chip &chip) {
  auto &[l0, l1] = tiling.axes[1];
  while (l1 >= 2 * l0 &&
         2 * image.bytesInL1(image.sharedRectangle(tiling), tiling) >
             chip.bytes[toRuntime(Space::L1)])
    l1 = l1 / l0 / 2 * l0;
}

static CubeProblem describe(StatementBuilder &builder, StatementOp statement,
                            const std::optional<Image> &image) {
  MatmulOp matmul = statement.getMatmul();
  Forms result = sizesOf(statement.getDest());
  CubeProblem problem{&chipOf(statement),
                      {boundOf(result[0]), boundOf(sizesOf(matmul.getLhs())[1]),
                       boundOf(result[1])}};
  problem.repeats = repeatsOf(statement);
  problem.isInTask = static_cast<bool>(taskOf(statement));
  bool mayBypass = !problem.isInTask && !matmul->hasAttr(kThroughL1Attr);
  auto isStrided = [](const std::optional<Access> &access) {
    return access && !isComputed(access->root) &&
           std::min(access->pitchAlong(0), access->pitchAlong(1)) >
               access->elementBytes();
  };
  Access dest = Access::of(statement.getDest());
  problem.isStrided[2] = dest.pitchAlong(1) > dest.elementBytes();
  if (!image) {
    problem.isStrided[0] = isStrided(Access::of(matmul.getLhs()));
    problem.isStrided[1] = isStrided(Access::of(matmul.getRhs()));
    problem.canBypass = {mayBypass && canBypass(matmul, matmul.getLhs()),
                         mayBypass && canBypass(matmul, matmul.getRhs())};
    return problem;
  }
  for (unsigned axis : {0, 1}) {
    int64_t length = boundOf(image->sides[axis].length());
    problem.runs[axis] =
        std::clamp<int64_t>(problem.sizes[axis] / length, 1, 1 << 20);
    problem.sizes[axis] = length;
  }
  Access channels = image->map.seenBy(image->channel());
  problem.isStrided[0] = channels.pitchAlong(0) > channels.elementBytes();
  problem.isStrided[1] =
      !isComputed(matmul.getRhs()) &&
      isStrided(image->sample(builder, matmul.getRhs(), 0, 1));
  problem.isImage = true;
  problem.splitsRuns = image->pixelAxis == 1;
  problem.canBypass[1] = mayBypass && canFilterBypass(builder, *image, matmul);
  return problem;
}

static void explain(MatmulOp matmul, const CubePlan &plan, bool isDefault,
                    const std::optional<Image> &image) {
  auto [m, k, n] = plan.tiling.axes;
  InFlightDiagnostic remark = emitRemark(matmul.getLoc());
  remark << llvm::formatv(
      "the matmul has {0} tiles m = [{1}, {2}], k = [{3}, {4}], n = [{5}, {6}]",
      isDefault ? "the default" : "the", m.l0, m.l1, k.l0, k.l1, n.l0, n.l1);
  if (image)
    remark << "; L1 holds a rectangle of the image"
           << (image->rectangle(plan.tiling, chipOf(matmul)).taps.empty()
                   ? " for each tap"
                   : "")
           << ", and the load into L0A unfolds it";
  if (plan.splits > 1)
    remark << "; K is split " << plan.splits << " ways and added up in GM";
  if (plan.bypasses[0])
    remark << "; its left operand bypasses L1";
  if (plan.bypasses[1])
    remark << "; its right operand bypasses L1";
}

static LogicalResult plan(StatementOp statement, const Choices &choices,
                          const Fields &forced) {
  MatmulOp matmul = statement.getMatmul();
  StatementBuilder builder(statement);
  std::optional<Image> image = Image::of(builder, matmul.getLhs());
  CubeProblem problem = describe(builder, statement, image);
  const Chip &chip = *problem.chip;
  int64_t bytes = typeInL0(matmul, matmul.getLhs()).getIntOrFloatBitWidth() / 8;
  CubePlan plan{problem.isInTask
                    ? CubeTiling::chooseForOneCore(chip, problem.sizes, bytes,
                                                   problem.isImage)
                    : CubeTiling::choose(chip, problem.sizes,
                                         problem.repeats * problem.runs[0],
                                         bytes)};
  CubeTilesAttr asked = matmul.getCubeTilesAttr();
  // A computed operand may yet be cut into blocks. A split takes the epilogue
  // from the fixpipe, and adds phases to a loop.
  if (!asked && !problem.isInTask && !isComputed(matmul.getRhs()))
    plan = refine(problem, plan,
                  statement.getSource() == matmul.getResult() &&
                      isa<func::FuncOp>(statement->getParentOp()));
  if (image)
    fitRectangle(plan.tiling, *image, chip);
  CubeTiling usual = plan.tiling;

  if (asked) {
    for (auto [sizes, both] :
         llvm::zip_equal(plan.tiling.axes,
                         std::array{asked.getM(), asked.getK(), asked.getN()}))
      sizes = {both[0], both[1]};
    plan.doubleBuffers = asked.getDoubleBuffer();
  }
  plan.forceSizes(forced);
  // A kernel whose own tiles are wrong still has a space to choose from.
  if (choices.isSurveyed() &&
      (plan.tiling.findFlaw() || plan.tiling.findOverflow(chip)))
    plan.tiling = usual;
  if (failed(
          checkTiling(matmul, plan.tiling, chip,
                      forced.empty() ? "set_cube_tile_shapes" : "the tiling")))
    return failure();
  if (plan.settle(problem, forced))
    emitRemark(matmul.getLoc())
        << "L0C cannot keep the sums of a whole L1 tile from one step of K to "
           "the next, so L1 holds one L0 tile of m and n at a time";
  if (asked && asked.getSplitK()) {
    plan.splits = splitsThatFit(problem, plan.tiling);
    plan.settle(problem, forced);
  }
  choices.offer([&] { return spaceOfMatmul(problem, plan); });
  matmul.setPlanAttr(plan.toAttr(statement.getContext()));
  explain(matmul, plan, !asked && forced.empty(), image);
  return success();
}

namespace {
struct PlanCubeMatmuls
    : ChoosingPass<impl::PlanCubeMatmulsBase<PlanCubeMatmuls>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    if (failed(readChoices().planMatmuls(plan)))
      signalPassFailure();
  }
};
} // namespace

std::unique_ptr<Pass> createPlanCubeMatmuls(Survey *survey) {
  return std::make_unique<PlanCubeMatmuls>(survey);
}

} // namespace fractile
