//===- PlanMatmuls.cpp - Plans each matmul --------------------------------===//
//
// Needs statements with two axes. Guarantees a `#cpu.plan` on each matmul,
// and transposes the statement where vectors run better along its rows. Columns
// that the plan leaves to dot products become a statement of their own.
//
//   tile.matmul %a, %b   ->   tile.matmul %a, %b {plan = #cpu.plan<...>}
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/Pieces.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/matmul/Packs.h"
#include "compiler/cpu/matmul/Planner.h"
#include "compiler/target/Choices.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

#define GEN_PASS_DEF_PLANMATMULS
#include "compiler/cpu/Passes.h.inc"

static Problem::Extent describeExtent(const LinearForm &size) {
  int64_t most = guessSize(size);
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

/// The stretches of the first unfolded leaf of `tile`, if it has one.
static SmallVector<Stretch, 4> stretchesOf(IndexBuilder &builder, Value tile) {
  for (const Node &leaf : leavesOf(tile))
    if (Access access = Access::of(leaf.tile); access.isUnfolded())
      return chooseStretches(IndexMap(builder, access));
  return {};
}

/// The cycles to copy one vector between `tile` and a buffer that runs along
/// `axis`.
static double copyCycles(Value tile, ArrayRef<Stretch> stretches, unsigned axis,
                         int64_t lanes) {
  auto scalars = static_cast<double>(lanes);
  if (stretches.empty())
    return runsAlong(tile, axis, 2)       ? 2
           : runsAlong(tile, 1 - axis, 2) ? 5
                                          : scalars;
  const Stretch &own = stretches[axis];
  if (own.weight != 1 || (own.pitch == 0 && stretches[1 - axis].pitch != 1))
    return scalars;
  // A piece ends in a vector that is not full.
  double waste = static_cast<double>(llvm::alignTo(own.length, lanes)) /
                 static_cast<double>(own.length);
  return std::min(
      scalars,
      waste * (own.pitch == 0 ? 5 : 1.5 + static_cast<double>(own.pitch)));
}

static int64_t stripOf(ArrayRef<Stretch> stretches, unsigned axis) {
  constexpr int64_t least = 24;
  constexpr int64_t most = 192;
  constexpr int64_t piece = 16;
  if (stretches.empty())
    return 1;
  int64_t weight = stretches[axis].weight;
  return weight > most / piece ? least : std::max(least, weight * piece);
}

static Problem::Store describeStore(IndexBuilder &builder, Value dest,
                                    unsigned axis, int64_t lanes) {
  SmallVector<Stretch, 4> stretches = stretchesOf(builder, dest);
  bool isDirect = runsAlong(dest, axis, 2);
  return {isDirect, isDirect ? 0 : copyCycles(dest, stretches, axis, lanes),
          stripOf(stretches, 1 - axis)};
}

static Problem::Operand describeOperand(IndexBuilder &builder, Value tile,
                                        unsigned kAxis, const VectorIsa &isa,
                                        int64_t group) {
  constexpr double conversion = 1.5;
  Access access = Access::of(tile);
  bool hasSumType = !isComputed(tile) &&
                    llvm::isa<Float32Type, Float64Type>(access.elementType());
  bool isBlocked =
      access.layoutAlong(0).isBlocked() || access.layoutAlong(1).isBlocked();
  SmallVector<Stretch, 4> stretches = stretchesOf(builder, tile);
  return {hasSumType && !isBlocked && !access.isUnfolded(),
          hasSumType ? 0 : conversion + static_cast<double>(costOfMaps(tile)),
          stretches.empty() ? runsAlong(tile, kAxis, 2)
                            : stretches[kAxis].pitch != 0,
          runsAlong(tile, kAxis, 2) &&
              loadsVectorsAlong(tile, kAxis, isa.lanes * group),
          runsAlong(tile, 1 - kAxis, 2) &&
              loadsVectorsAlong(tile, 1 - kAxis, isa.lanes),
          panelWidthOf(tile, kAxis),
          {copyCycles(tile, stretches, kAxis, isa.lanes),
           copyCycles(tile, stretches, 1 - kAxis, isa.lanes)},
          stripOf(stretches, 1 - kAxis),
          hasSumType ? access.pitchAlong(kAxis) : 0};
}

static Problem describe(StatementOp statement, MatmulOp matmul,
                        const VectorIsa &isa) {
  ProductForm form =
      ProductForm::of(matmul.getLhs().getType().getElementType(),
                      matmul.getRhs().getType().getElementType(), isa);
  Forms sizes = sizesOf(statement.getDest());
  IndexBuilder builder(statement);
  return {describeExtent(sizes[0]),
          describeExtent(sizesOf(matmul.getLhs())[1]),
          describeExtent(sizes[1]),
          describeOperand(builder, matmul.getLhs(), 1, isa, form.group),
          describeOperand(builder, matmul.getRhs(), 0, isa, form.group),
          describeStore(builder, statement.getDest(), 0, isa.lanes),
          describeStore(builder, statement.getDest(), 1, isa.lanes),
          form.group,
          form.element.isInteger()};
}

static void explain(MatmulOp matmul, PlanAttr plan, const VectorIsa &isa,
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

static void splitOffEdge(StatementOp statement, int64_t columns,
                         const Plan &plan) {
  StatementBuilder builder(statement);
  LinearForm left = sizesOf(statement.getDest())[1] - columns;
  builder.slice(statement, 1, {0, left});
  MatmulOp edge = builder.slice(statement, 1, {left, columns}).getMatmul();
  edge.setPlanAttr(plan.toAttr(statement.getContext()));
  emitRemark(edge.getLoc())
      << "dot products give its last "
      << (columns > 1 ? std::to_string(columns) + " columns" : "column");
  statement.erase();
}

static LogicalResult plan(StatementOp statement, const Choices &choices,
                          const Fields &forced) {
  MatmulOp matmul = statement.getMatmul();
  VectorIsa isa = isaFor(statement, sumTypeOf(matmul));
  if (readsUnfolded(statement.getSource())) {
    StatementBuilder builder(statement);
    StatementOp longer =
        reindex(builder, statement, [&](IndexMap &map, const Axes &) {
          map.lengthenRuns(builder, isa.lanes);
          return true;
        });
    std::exchange(statement, longer).erase();
    matmul = statement.getMatmul();
  }
  Problem problem = describe(statement, matmul, isa);
  std::optional<Plan> plan = planMatmul(problem, isa, forced);
  if (!plan)
    return emitError(matmul.getLoc())
           << "the tiling does not suit this matmul: its sums overflow the "
           << isa.registers << " " << isa.name
           << " registers, or it leaves in place an operand that must be "
              "packed; kernel.tilings() gives those that do";
  choices.offer([&] { return spaceOfMatmul(problem, isa, *plan); });
  matmul.setPlanAttr(plan->toAttr(statement.getContext()));
  explain(matmul, planOf(matmul), isa, plan->isTransposed);
  if (plan->isTransposed)
    statement = StatementBuilder(statement).transpose(statement);
  if (plan->edge > 0)
    splitOffEdge(statement, plan->edge, planEdge(problem, isa, *plan));
  return success();
}

namespace {
struct PlanMatmuls : ChoosingPass<impl::PlanMatmulsBase<PlanMatmuls>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    if (failed(readChoices().planMatmuls(plan)))
      signalPassFailure();
  }
};
} // namespace

std::unique_ptr<Pass> createPlanMatmuls(Survey *survey) {
  return std::make_unique<PlanMatmuls>(survey);
}

} // namespace fractile
