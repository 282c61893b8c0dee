//===- Cycles.cpp - Rough times of statements and loops -------------------===//

#include "compiler/cpu/passes/Cycles.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/isa/Instructions.h"
#include "dialect/cpu/Cpu.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace fractile {

using namespace tile;

double elementCycles(StatementOp statement, const VectorIsa &isa) {
  auto lanes = static_cast<double>(isa.lanes);
  double cycles = 0;
  for (const Node &node : nodesOf(statement.getSource()))
    if (auto map = node.tile.getDefiningOp<MapOp>())
      cycles += static_cast<double>(costOf(map)) / 2;
    else
      cycles += isComputed(node.tile) ? 0 : 1;
  cycles = (cycles + 1) / lanes;
  if (auto reduce = statement.getReduction())
    cycles *= guessSize<double>(
        sizesOf(reduce.getSource())[reduce.getAxes().front()]);
  if (llvm::isa_and_present<SortOp>(statement.getCore().getOperation()))
    cycles += 15;
  if (MatmulOp matmul = statement.getMatmul()) {
    // Narrow products are bound by loads, not by FMAs.
    Forms sizes = sizesOf(statement.getDest());
    double fetch = kFetchCycles / std::min(guessSize<double>(sizes[0]),
                                           guessSize<double>(sizes[1]));
    double steps = guessSize<double>(sizesOf(matmul.getLhs())[1]);
    double cost = 1;
    if (cpu::PlanAttr plan = cpu::planOf(matmul)) {
      const Instruction &row = *instructionNamed(plan.getInstruction(), isa);
      steps /= static_cast<double>(row.group());
      cost = row.hasMatrices() ? 2 * row.cost : costOn(row, isa);
    }
    cycles += steps * std::max(cost, fetch) / 2 / lanes;
  }
  return cycles;
}

double cyclesOf(Operation *op, const VectorIsa &isa) {
  if (auto statement = dyn_cast<StatementOp>(op)) {
    double cycles = elementCycles(statement, isa);
    for (const LinearForm &size : sizesOf(statement.getDest()))
      cycles *= guessSize<double>(size);
    return cycles;
  }
  double cycles = 0;
  if (llvm::isa<LoopOp, scf::IfOp>(op))
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        cycles += cyclesOf(&inner, isa);
  if (auto loop = dyn_cast<LoopOp>(op))
    return (cycles + 2) * guessSize<double>(LinearForm::of(loop.getCount()));
  return cycles;
}

} // namespace fractile
