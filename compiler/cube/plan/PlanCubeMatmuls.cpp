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

static bool hasFractalsAlong(const Access &access, unsigned axis) {
  return access.layoutAlong(axis).isBlocked() && access.runAlong(axis) > 1;
}

/// Whether the operand is in fractals already. A bypass cannot transpose.
static bool canBypass(MatmulOp matmul, unsigned side) {
  Value operand = matmul->getOperand(side);
  Access access = Access::of(operand);
  // The fractals of L0B run along K.
  return !isComputed(operand) &&
         access.elementType() == typeInL0(matmul, operand) &&
         (hasFractalsAlong(access, 1) ||
          (side == 1 && hasFractalsAlong(access, 0)));
}

/// The same for a filter, whose fractals are those of L0B.
static bool canFilterBypass(StatementBuilder &builder, const Image &image,
                            MatmulOp matmul) {
  Value filter = matmul.getRhs();
  if (isComputed(filter) ||
      typeOf(filter).getElementType() != typeInL0(matmul, filter))
    return false;
  std::optional<Access> run = image.sample(builder, filter, 0, 1);
  return run && hasFractalsAlong(*run, 0) &&
         run->pitchAlong(1) == runtime::cube::kBlockBytes;
}

static int64_t l1BytesFor(StatementOp statement) {
  int64_t bytes = chipOf(statement).bytes[toRuntime(Space::L1)];
  if (cube::TaskOp task = taskOf(statement))
    if (auto room = task->getAttrOfType<IntegerAttr>(kStreamBytesAttr))
      return room.getInt();
  return bytes;
}

/// Whether the tiles that go with the image's pixels can follow a block of
/// them.
static bool takesAnyTile(StatementBuilder &builder, StatementOp statement,
                         const Image &image) {
  return !taskOf(statement) && image.plane[0].walk.moves() &&
         llvm::all_of(memoryOf(statement), [&](const Node &node) {
           bool follows =
               node.axes[0] == (image.pixelAxis == 0 ? 0 : kContracted) &&
               node.axes[1] == 1;
           return !follows || image.sample(builder, node.tile, 0,
                                           image.pixelAxis, /*isBlock=*/true);
         });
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
  problem.isStrided[2] =
      problem.chip->hasFixpipe() && dest.pitchAlong(1) > dest.elementBytes();
  problem.l1Bytes = l1BytesFor(statement);
  problem.isResident = holdsImage(matmul.getLhs());
  if (!image) {
    problem.isStrided[0] = isStrided(Access::of(matmul.getLhs()));
    problem.isStrided[1] = isStrided(Access::of(matmul.getRhs()));
    for (unsigned side : {0, 1}) {
      problem.isInFractals[side] = canBypass(matmul, side);
      problem.canBypass[side] = mayBypass && problem.isInFractals[side];
    }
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
  problem.image = image->shape();
  problem.image->takesAnyTile = takesAnyTile(builder, statement, *image);
  problem.isInFractals = {channels.layoutAlong(0).isBlocked(),
                          canFilterBypass(builder, *image, matmul)};
  problem.canBypass[1] = mayBypass && problem.isInFractals[1];
  return problem;
}

static void explain(MatmulOp matmul, const CubePlan &plan, bool isDefault,
                    const CubeProblem &problem) {
  auto [m, k, n] = plan.tiling.axes;
  InFlightDiagnostic remark = emitRemark(matmul.getLoc());
  remark << llvm::formatv(
      "the matmul has {0} tiles m = [{1}, {2}], k = [{3}, {4}], n = [{5}, {6}]",
      isDefault ? "the default" : "the", m.l0, m.l1, k.l0, k.l1, n.l0, n.l1);
  if (const std::optional<ImageTile> &tile = plan.image) {
    remark << llvm::formatv("; a tile has {0} x {1} pixels and {2} x {3} taps",
                            tile->pixels[0], tile->pixels[1], tile->taps[0],
                            tile->taps[1]);
    if (tile->images > 1)
      remark << " of " << tile->images << " images";
    remark << (problem.isResident ? "; the image is in L1 already"
                                  : "; L1 holds a rectangle of the image")
           << ", and the load into L0A unfolds it";
  }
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
  Type type = typeInL0(matmul, matmul.getLhs());
  if (!canMultiply(chip, type, typeInL0(matmul, matmul.getRhs())))
    return emitError(matmul.getLoc(), "the ")
           << StringRef(chip.name)
           << " multiplies only fp16 and 8-bit integers, and this product is "
              "in "
           << (type.isBF16() ? "bf16" : "fp32")
           << "; cast both operands first, as in ft.cast(a, ft.DT_FP16) @ "
              "ft.cast(b, ft.DT_FP16)";

  CubeTilesAttr asked = matmul.getCubeTilesAttr();
  // A computed operand may yet be cut into blocks. A split takes the epilogue
  // from the fixpipe, and adds phases to a loop.
  bool isFree =
      !asked && (!problem.isInTask || image) && !isComputed(matmul.getRhs());
  bool maySplit = statement.getSource() == matmul.getResult() &&
                  isa<func::FuncOp>(statement->getParentOp());
  CubePlan plan = choosePlan(problem, type.getIntOrFloatBitWidth() / 8,
                             !isFree    ? Freedom::None
                             : maySplit ? Freedom::TilesAndSplits
                                        : Freedom::Tiles);
  CubeTiling usual = plan.tiling;

  if (asked) {
    for (auto [sizes, both] :
         llvm::zip_equal(plan.tiling.axes,
                         std::array{asked.getM(), asked.getK(), asked.getN()}))
      sizes = {both[0], both[1]};
    plan.doubleBuffers = asked.getDoubleBuffer();
  }
  plan.forceSizes(problem, forced);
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
    plan.splits = splitsThatFit(problem, plan);
    plan.settle(problem, forced);
  }
  if (std::optional<CubeTiling::Overflow> overflow =
          plan.findImageOverflow(problem))
    return emitCapacityError(
        matmul.getLoc(),
        llvm::formatv("{0} needs {1} bytes for {2} and has {3}",
                      nameOf(overflow->space), overflow->bytes, overflow->what,
                      overflow->space == Space::L1
                          ? problem.l1Bytes
                          : chip.bytes[toRuntime(overflow->space)]),
        "Lower the sizes in L1, or tile_batch, tile_kh and tile_kw; 1 of each "
        "takes the least.");
  choices.offer([&] { return spaceOfMatmul(problem, plan); });
  matmul.setPlanAttr(plan.toAttr(statement.getContext()));
  explain(matmul, plan, !asked && forced.empty(), problem);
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
