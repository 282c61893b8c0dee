//===- CutLongCubeProducts.cpp - Adds up long products in 64 bits ---------===//
//
// Needs planned statements, and guarantees what `tile-cut-long-products` does.
// It keeps the loops that the cores share whole, and stores what their loads
// could not cut.
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/StatementBuilder.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Nest.h"
#include "compiler/transforms/CutLongProducts.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_CUTLONGCUBEPRODUCTS
#include "compiler/cube/Passes.h.inc"

/// Two conditions inside the shared loops would keep the cores from sharing
/// them.
static Operation *placeToTest(StatementOp statement) {
  LinearForm depth = sizesOf(statement.getMatmul().getLhs())[1];
  Operation *outer = statement;
  for (Operation *loop : nestOf(statement))
    if (depth.isInvariantIn(loop))
      outer = loop;
  return outer;
}

/// The cube's loads cannot follow an unfold from the middle of its K, so such
/// operands are stored, and then go through L1 like any other.
static void storeUnfoldedOperands(StatementOp statement) {
  MatmulOp matmul = statement.getMatmul();
  cube::PlanAttr plan = cube::planOf(matmul);
  if (!plan || !readsUnfolded(matmul))
    return;
  StatementBuilder builder(matmul);
  for (OpOperand &operand : matmul->getOpOperands())
    if (!isComputed(operand.get()) && goesThroughUnfold(operand.get()))
      operand.set(builder.copyOf(operand.get()));
  matmul.setPlanAttr(
      cube::PlanAttr::get(plan.getContext(), plan.getM(), plan.getK(),
                          plan.getN(), plan.getSplits(),
                          /*lhs_bypass=*/false, /*rhs_bypass=*/false,
                          plan.getDoubleBuffer(), /*image=*/{}));
}

namespace {
struct CutLongCubeProducts
    : impl::CutLongCubeProductsBase<CutLongCubeProducts> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      if (statement.getMatmul())
        cutLongProduct(statement, placeToTest(statement),
                       storeUnfoldedOperands);
  }
};
} // namespace

} // namespace fractile
