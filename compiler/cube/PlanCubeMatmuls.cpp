//===- PlanCubeMatmuls.cpp - Plans each matmul for the cube ---------------===//
//
// Needs statements with two axes. Guarantees a `#tile.cube_plan` that fits the
// chip on each matmul: the user's tiling, which is binding, or else a default.
// A tiling that does not fit is an error that names one which does.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Image.h"
#include "compiler/cube/PhaseBuilder.h"
#include "compiler/support/Diagnostics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PLANCUBEMATMULS
#include "compiler/Passes.h.inc"

using cube::Space;

static LogicalResult checkTiling(MatmulOp matmul, const CubeTiling &tiling,
                                 const Chip &chip) {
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
      "Lower the sizes in set_cube_tile_shapes; " +
          tiling.shrunkToFit(chip).describeChanges(tiling) + " fits.");
}

/// L1 adds nothing for an operand that is in fractals already, and whose tile
/// is loaded into L0 whole and once. A bypass cannot transpose.
static bool shouldBypass(Value operand, Type operandType,
                         const CubeTiling &tiling) {
  Access access = Access::of(operand);
  return !isComputed(operand) && access.elementType() == operandType &&
         access.layoutAlong(1).isBlocked() && access.runAlong(1) > 1 &&
         llvm::all_of(tiling.axes, [](CubeTiling::Sizes sizes) {
           return sizes.l0 == sizes.l1;
         });
}

/// The same for a filter, whose fractals are those of L0B. It takes no
/// transpose, and each of its tiles is used once if L1 holds one tile of M.
static bool shouldBypassFilter(TileBuilder &builder, const Image &image,
                               MatmulOp matmul, const CubeTiling &tiling) {
  Value filter = matmul.getRhs();
  if (isComputed(filter) || tiling.axes[0].l0 != tiling.axes[0].l1 ||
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

static int64_t boundOf(const LinearForm &size) {
  return std::clamp<int64_t>(upperBound(size).value_or(kMaxElements), 1,
                             kMaxElements);
}

static LogicalResult plan(MoveOp move) {
  MatmulOp matmul = matmulOf(move.getSource());
  if (!matmul)
    return success();
  const Chip &chip = chipOf(move);
  Forms lhs = sizesOf(matmul.getLhs());
  Forms result = sizesOf(move.getDest());
  std::array sizes{boundOf(result[0]), boundOf(lhs[1]), boundOf(result[1])};
  // Of an image, a tile is part of one run; this many runs make up M and K.
  std::array<int64_t, 2> runs{1, 1};
  TileBuilder builder(move);
  std::optional<Image> image = Image::of(builder, matmul.getLhs());
  for (unsigned axis = 0; image && axis < 2; ++axis) {
    int64_t length = boundOf(image->sides[axis].length());
    runs[axis] = std::clamp<int64_t>(sizes[axis] / length, 1, 1 << 20);
    sizes[axis] = length;
  }

  Type operandType = typeInL0(matmul, matmul.getLhs());
  CubeTiling tiling =
      CubeTiling::choose(chip, sizes, repeatsOf(move) * runs[0],
                         operandType.getIntOrFloatBitWidth() / 8);
  auto &[m, k, n] = tiling.axes;
  CubeTilesAttr asked = matmul.getCubeTilesAttr();
  if (asked) {
    m = {asked.getM()[0], asked.getM()[1]};
    k = {asked.getK()[0], asked.getK()[1]};
    n = {asked.getN()[0], asked.getN()[1]};
    if (failed(checkTiling(matmul, tiling, chip)))
      return failure();
  } else if (image) {
    fitRectangle(tiling, *image, chip);
  }

  int64_t steps = llvm::divideCeilSigned(sizes[1], k.l1);
  if ((steps > 1 || image) &&
      m.l1 * n.l1 * 4 > chip.bytes[toRuntime(Space::L0C)]) {
    emitRemark(matmul.getLoc())
        << "L0C cannot keep the sums of a whole L1 tile from one step of K to "
           "the "
           "next, so L1 holds one L0 tile of m and n at a time";
    m.l1 = m.l0;
    n.l1 = n.l0;
  }
  if (image)
    steps =
        std::min(steps, chip.cubeCores) * (image->pixelAxis == 1 ? runs[1] : 1);
  int64_t splits = 1;
  if (asked && asked.getSplitK())
    splits = std::clamp<int64_t>(chip.cubeCores / runs[0] /
                                     llvm::divideCeilSigned(sizes[0], m.l1) /
                                     llvm::divideCeilSigned(sizes[2], n.l1),
                                 1, steps);
  splits = llvm::divideCeilSigned(steps, llvm::divideCeilSigned(steps, splits));

  auto chosen = CubePlanAttr::get(
      move.getContext(), {m.l0, m.l1}, {k.l0, k.l1}, {n.l0, n.l1}, splits,
      shouldBypass(matmul.getLhs(), operandType, tiling),
      image ? shouldBypassFilter(builder, *image, matmul, tiling)
            : shouldBypass(matmul.getRhs(), typeInL0(matmul, matmul.getRhs()),
                           tiling),
      !asked || asked.getDoubleBuffer());
  matmul.setCubePlanAttr(chosen);
  InFlightDiagnostic remark = emitRemark(matmul.getLoc());
  remark << llvm::formatv(
      "the matmul has {0} tiles m = [{1}, {2}], k = [{3}, {4}], n = [{5}, {6}]",
      asked ? "the" : "the default", m.l0, m.l1, k.l0, k.l1, n.l0, n.l1);
  if (image)
    remark << "; L1 holds a rectangle of the image"
           << (image->rectangle(tiling, chip).taps.empty() ? " for each tap"
                                                           : "")
           << ", and the load into L0A unfolds it";
  if (splits > 1)
    remark << "; K is split " << splits << " ways and added up in GM";
  if (chosen.getLhsBypass())
    remark << "; its left operand bypasses L1";
  if (chosen.getRhsBypass())
    remark << "; its right operand bypasses L1";
  return success();
}

namespace {
struct PlanCubeMatmuls : impl::PlanCubeMatmulsBase<PlanCubeMatmuls> {
  void runOnOperation() override {
    for (MoveOp move : collect<MoveOp>(getOperation()))
      if (failed(plan(move)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
