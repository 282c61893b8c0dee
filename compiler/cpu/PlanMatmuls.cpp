//===- PlanMatmuls.cpp - Plans each matmul --------------------------------===//
//
// Needs statements with two axes. Guarantees a `#tile.cpu_plan` on each matmul,
// and transposes the statement where vectors run better along its rows.
//
//   tile.matmul %a, %b   ->   tile.matmul %a, %b {plan = #tile.cpu_plan<...>}
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/cpu/Packs.h"
#include "compiler/cpu/Planner.h"
#include "compiler/support/TileBuilder.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PLANMATMULS
#include "compiler/Passes.h.inc"

static Problem::Extent describeExtent(const LinearForm &size) {
  constexpr int64_t guess = 1024;
  int64_t most = upperBound(size).value_or(guess);
  if (size.asConstant() && most > 0)
    return {most, true, most};
  return {std::clamp<int64_t>(most, 1, kMaxElements), false,
          std::max<int64_t>(knownDivisor(size), 1),
          lowerBound(size).value_or(0)};
}

/// Whether all the memory behind `tile` is contiguous along `axis`, in runs of
/// at least `run`.
static bool runsAlong(Value tile, unsigned axis, int64_t run) {
  return llvm::all_of(leavesOf(tile), [&](const Node &leaf) {
    Access access = Access::of(leaf.tile);
    return isComputed(tile) ? !isStridedAlong(access, axis)
                            : access.runAlong(axis) >= run;
  });
}

static Problem::Operand describeOperand(Value tile, unsigned kAxis,
                                        const VectorIsa &isa, int64_t group) {
  constexpr double conversion = 1.5;
  Access access = Access::of(tile);
  bool isF32 = !isComputed(tile) && access.elementType().isF32();
  bool isBlocked =
      access.layoutAlong(0).isBlocked() || access.layoutAlong(1).isBlocked();
  return {isF32 && !isBlocked,
          isF32 ? 0 : conversion + static_cast<double>(costOfMaps(tile)),
          runsAlong(tile, kAxis, 2),
          runsAlong(tile, 1 - kAxis, 2),
          runsAlong(tile, kAxis, 2) &&
              loadsVectorsAlong(tile, kAxis, isa.lanes * group),
          runsAlong(tile, 1 - kAxis, 2) &&
              loadsVectorsAlong(tile, 1 - kAxis, isa.lanes),
          panelWidthOf(tile, kAxis)};
}

static Problem describe(MoveOp move, MatmulOp matmul, const VectorIsa &isa) {
  ProductForm form =
      ProductForm::of(matmul.getLhs().getType().getElementType(),
                      matmul.getRhs().getType().getElementType(), isa);
  Forms sizes = sizesOf(move.getDest());
  return {describeExtent(sizes[0]),
          describeExtent(sizesOf(matmul.getLhs())[1]),
          describeExtent(sizes[1]),
          describeOperand(matmul.getLhs(), 1, isa, form.group),
          describeOperand(matmul.getRhs(), 0, isa, form.group),
          runsAlong(move.getDest(), 0, 2),
          runsAlong(move.getDest(), 1, 2),
          form.group,
          form.element.isInteger()};
}

static void explain(MatmulOp matmul, CpuPlanAttr plan, const VectorIsa &isa,
                    bool transposed) {
  auto how = [](Packing packing) {
    return packing == Packing::InPlace ? "read in place" : "packed";
  };
  emitRemark(matmul.getLoc()) << llvm::formatv(
      "the matmul{0} keeps {1} x {2} sums in {3} registers, with vectors along "
      "{4}, over blocks of {5} in K and {6} in N; its left operand is {7} and "
      "its right operand is {8}",
      transposed ? ", computed transposed," : "", plan.getMr(), plan.getNr(),
      isa.name, plan.getScheme() == Scheme::Dot ? "K" : "N", plan.getKc(),
      plan.getNc(), how(plan.getLhs()), how(plan.getRhs()));
}

static void plan(MoveOp move) {
  MatmulOp matmul = matmulOf(move.getSource());
  if (!matmul || matmul.getPlan())
    return;
  const VectorIsa &isa = CpuTarget::of(move).isa;
  Problem problem = describe(move, matmul, isa);
  Planned plain = planMatmul(move.getContext(), problem, isa);
  Planned turned = planMatmul(move.getContext(), problem.transposed(), isa);
  // The estimates are rough, so only a clear gain counts.
  bool transpose = turned.cycles < 0.97 * plain.cycles;
  matmul.setPlanAttr(transpose ? turned.plan : plain.plan);
  explain(matmul, matmul.getPlanAttr(), isa, transpose);
  if (!transpose)
    return;
  auto swap = [](Access &access, const Axes &) { access.swapAxes(0, 1); };
  TileBuilder(move).rebuild(move, {.edit = swap, .transposes = true});
  eraseWithTree(move);
}

namespace {
struct PlanMatmuls : impl::PlanMatmulsBase<PlanMatmuls> {
  void runOnOperation() override {
    llvm::for_each(collect<MoveOp>(getOperation()), plan);
  }
};
} // namespace

} // namespace fractile
