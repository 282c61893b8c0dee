//===- IndexRanges.cpp - How large each index may grow --------------------===//

#include "compiler/analysis/IndexRanges.h"

#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using Facts = IndexRanges::Facts;

static double magnitudeOf(Operation *op, ArrayRef<Facts> operands) {
  if (auto constant = dyn_cast<arith::ConstantIndexOp>(op))
    return std::abs(static_cast<double>(constant.value()));
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return operands[0].magnitude + operands[1].magnitude;
  if (isa<arith::MulIOp>(op))
    return operands[0].magnitude * operands[1].magnitude;
  if (isa<DimOp, IndexOp>(op))
    return kMaxRunTimeIndex;
  if (isa<arith::FloorDivSIOp, arith::DivUIOp>(op) &&
      op->getOperand(1).getDefiningOp<arith::ConstantOp>())
    return std::ceil(operands[0].magnitude /
                     std::max(operands[1].magnitude, 1.0));
  double most = 0;
  for (const Facts &operand : operands)
    most = std::max(most, operand.magnitude);
  return most;
}

Facts IndexRanges::add(Operation *op) {
  if (auto loop = dyn_cast<LoopOpInterface>(op))
    for (BlockArgument index : op->getRegion(0).getArguments())
      facts[index] = facts.lookup(loop.getLimits(index.getArgNumber()).limit);
  if (op->getNumResults() == 0 || isa<ComputedOpInterface, LoadOp, ApplyOp>(op))
    return {};
  Value result = op->getResult(0);
  SmallVector<Facts> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return facts.lookup(value); });
  Facts own{result.getType().isIndex() ? magnitudeOf(op, operands) : 0, 0};
  own.varies = isa<DimOp, IndexOp>(op);
  bool isSum = isa<arith::AddIOp, arith::SubIOp>(op);
  bool isProduct = isa<arith::MulIOp>(op);
  for (const Facts &operand : operands) {
    if (isSum || isProduct || isAlias(op))
      own.chain = std::max(own.chain, operand.chain + 1);
    own.varies |= operand.varies;
  }
  own.needsCheck = own.varies && ((isProduct && own.magnitude > kMaxElements) ||
                                  (isSum && own.magnitude > kMaxIndex));
  if (own.needsCheck)
    own.magnitude = kMaxElements;
  return facts[result] = own;
}

} // namespace fractile
