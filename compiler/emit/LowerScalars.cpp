//===- LowerScalars.cpp - Generates the code behind run-time indices ------===//
//
// Needs IR without maps. Guarantees that no `tile.load`, `tile.apply` or
// `tile.index` is left, and that no division of indices can trap. On the cube
// this is the work of the scalar pipe.
//
//   %n = tile.load %offset   ->   %n = llvm.load %address
//   %i = tile.index %n            %i = arith.index_cast <%n, clamped>
//
//===----------------------------------------------------------------------===//

#include "compiler/emit/Passes.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Elementwise.h"
#include "compiler/vector/Functions.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERSCALARS
#include "compiler/emit/Passes.h.inc"

static Value lower(Operation *op, const DenseMap<Value, Value> &floats) {
  VectorBuilder builder(op);
  if (auto load = dyn_cast<LoadOp>(op)) {
    Access access = Access::of(load.getSource());
    return fromStorage(builder,
                       builder.readAlong(access, {}, 0, Lanes::full(1)),
                       access.elementType());
  }
  if (auto index = dyn_cast<IndexOp>(op)) {
    auto limit = [&](int64_t sign) {
      return builder.constant(
          builder.getI64IntegerAttr(sign * kMaxRunTimeIndex));
    };
    Value below = arith::MinSIOp::create(builder, index.getNumber(), limit(1));
    return arith::IndexCastOp::create(
        builder, index.getType(),
        arith::MaxSIOp::create(builder, below, limit(-1)));
  }
  return applyOp(builder, op,
                 llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                   TypedAttr attr;
                   return matchPattern(operand, m_Constant(&attr))
                              ? toRegisters(builder, attr, 1)
                              : floats.lookup_or(operand, operand);
                 }));
}

/// Index arithmetic counts as pure, so it may have been hoisted above its check
/// or out of a loop that does not run. Nothing then uses the quotient.
static void keepFromTrapping(Operation *division) {
  Value divisor = division->getOperand(1);
  if (!divisor.getType().isIndex() || getConstantIntValue(divisor) > 0)
    return;
  ImplicitLocOpBuilder builder(division->getLoc(), division);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  // The least index over -1 traps too, and times -1 is the same.
  Value isTrivial =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ule,
                            arith::AddIOp::create(builder, divisor, one), one);
  Value dividend = division->getOperand(0);
  division->setOperands(
      {arith::SelectOp::create(
           builder, isTrivial,
           arith::MulIOp::create(builder, dividend, divisor), dividend),
       arith::SelectOp::create(builder, isTrivial, one, divisor)});
}

namespace {
struct LowerScalars : impl::LowerScalarsBase<LowerScalars> {
  void runOnOperation() override {
    SmallVector<Operation *> lowered;
    DenseMap<Value, Value> floats;
    for (Operation *op : collect<Operation *>(getOperation())) {
      if (isa<arith::FloorDivSIOp, arith::DivUIOp>(op))
        keepFromTrapping(op);
      if (!isa<LoadOp, ApplyOp, IndexOp>(op))
        continue;
      Value result = lower(op, floats);
      // A half float's register has another type, so only these ops can use it.
      if (isa<FloatType>(result.getType()))
        floats[op->getResult(0)] = result;
      else
        op->getResult(0).replaceAllUsesWith(result);
      lowered.push_back(op);
    }
    for (Operation *op : llvm::reverse(lowered))
      op->erase();
  }
};
} // namespace

} // namespace fractile
