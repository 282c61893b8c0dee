//===- PlanCubeMatmuls.cpp - Plans each matmul for the cube ---------------===//
//
// Needs statements with two axes. Guarantees a `#tile.cube_plan` that fits the
// chip on each matmul: the user's tiling, which is binding, or else a default.
// A tiling that does not fit is an error that names one which does.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/cube/CubeTiling.h"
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

static LogicalResult plan(MoveOp move) {
  MatmulOp matmul = matmulOf(move.getSource());
  if (!matmul)
    return success();
  const Chip &chip = chipOf(move);
  Forms result = sizesOf(move.getDest());
  std::array<int64_t, 3> sizes;
  for (auto [size, form] : llvm::zip_equal(
           sizes, Forms{result[0], sizesOf(matmul.getLhs())[1], result[1]}))
    size = std::clamp<int64_t>(upperBound(form).value_or(kMaxElements), 1,
                               kMaxElements);

  Type operandType = typeInL0(matmul, matmul.getLhs());
  CubeTiling tiling = CubeTiling::choose(
      chip, sizes, repeatsOf(move), operandType.getIntOrFloatBitWidth() / 8);
  auto &[m, k, n] = tiling.axes;
  CubeTilesAttr asked = matmul.getCubeTilesAttr();
  if (asked) {
    m = {asked.getM()[0], asked.getM()[1]};
    k = {asked.getK()[0], asked.getK()[1]};
    n = {asked.getN()[0], asked.getN()[1]};
    if (failed(checkTiling(matmul, tiling, chip)))
      return failure();
  }

  int64_t steps = llvm::divideCeilSigned(sizes[1], k.l1);
  if (steps > 1 && m.l1 * n.l1 * 4 > chip.bytes[toRuntime(Space::L0C)]) {
    emitRemark(matmul.getLoc())
        << "L0C cannot keep the sums of a whole L1 tile from one step of K to "
           "the "
           "next, so L1 holds one L0 tile of m and n at a time";
    m.l1 = m.l0;
    n.l1 = n.l0;
  }
  int64_t splits = 1;
  if (asked && asked.getSplitK())
    splits = std::clamp<int64_t>(chip.cubeCores /
                                     llvm::divideCeilSigned(sizes[0], m.l1) /
                                     llvm::divideCeilSigned(sizes[2], n.l1),
                                 1, steps);
  splits = llvm::divideCeilSigned(steps, llvm::divideCeilSigned(steps, splits));

  auto chosen = CubePlanAttr::get(
      move.getContext(), {m.l0, m.l1}, {k.l0, k.l1}, {n.l0, n.l1}, splits,
      shouldBypass(matmul.getLhs(), operandType, tiling),
      shouldBypass(matmul.getRhs(), typeInL0(matmul, matmul.getRhs()), tiling),
      !asked || asked.getDoubleBuffer());
  matmul.setCubePlanAttr(chosen);
  InFlightDiagnostic remark = emitRemark(matmul.getLoc());
  remark << llvm::formatv(
      "the matmul has {0} tiles m = [{1}, {2}], k = [{3}, {4}], n = [{5}, {6}]",
      asked ? "the" : "the default", m.l0, m.l1, k.l0, k.l1, n.l0, n.l1);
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
