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

static void explain(MatmulOp matmul, PlanAttr plan, const VectorIsa &isa,
                    bool transposed) {
  auto how = [](Packing packing) {
    return packing == Packing::InPlace ? "read in place" : "packed";
  };
  emitRemark(matmul.getLoc()) << llvm::formatv(
      "the matmul{0} keeps {1} x {2} sums in {3} registers, with vectors along "
      "{4}, over blocks of {5} in K and {6} in N; its left operand is {7} and "
      "its right operand is {8}{9}",
      transposed ? ", computed transposed," : "", plan.getMr(), plan.getNr(),
      isa.name, plan.getScheme() == Scheme::Dot ? "K" : "N", plan.getKc(),
      plan.getNc(), how(plan.getLhs()), how(plan.getRhs()),
      plan.getInstruction() == "fma"
          ? ""
          : "; it multiplies with " + plan.getInstruction().str());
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
  Problem problem = Problem::of(statement, isa);
  std::optional<Plan> plan = planMatmul(problem, isa, forced);
  if (!plan)
    return emitError(matmul.getLoc())
           << "the tiling does not suit this matmul: its sums overflow the "
           << isa.registers << " " << isa.name
           << " registers, it leaves in place an operand that must be packed, "
              "or its instruction cannot take these operands exactly; "
              "kernel.tilings() gives those that do";
  choices.offer([&] { return spaceOfMatmul(problem, isa, *plan); });
  matmul.setPlanAttr(plan->toAttr(statement.getContext()));
  explain(matmul, planOf(matmul), isa, plan->isTransposed);
  if (plan->isTransposed)
    statement = StatementBuilder(statement).transpose(statement);
  if (std::optional<Image> image =
          (plan->isTransposed ? problem.rhs : problem.lhs).image;
      image && image->copied > 0 && plan->lhs == Packing::InPlace)
    copyImage(statement);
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
