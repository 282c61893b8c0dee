//===- NarrowPositions.cpp - Finds the first position in 32 bits ----------===//
//
// Needs a verified kernel. The least of some 64-bit positions, with a constant
// for those that do not count, is taken in 32 bits where they are known to fit.
// That is how `argmax` is written, and vectors then hold twice as many.
//
//   min(select(wins, i, none))   ->   m = min(select(wins, i32(i), none32))
//                                     select(m == none32, none, i64(m))
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Ranges.h"
#include "compiler/builders/TileBuilder.h"
#include "compiler/transforms/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_NARROWPOSITIONS
#include "compiler/transforms/Passes.h.inc"

static void narrowPositions(ReduceOp least, const DenseSet<Value> &written) {
  auto map = least.getSource().getDefiningOp<MapOp>();
  if (least.getFunction() != Function::Min || !map || !map->hasOneUse() ||
      !map.getType().getElementType().isSignlessInteger(64))
    return;
  Operation *yield = map.getBody()->getTerminator();
  auto choice = yield->getOperand(0).getDefiningOp<ApplyOp>();
  APInt none;
  if (!choice || choice.getFunction() != Function::Select ||
      !matchPattern(choice.getInputs()[2], m_ConstantInt(&none)) ||
      none.slt(INT32_MAX))
    return;
  auto position = dyn_cast<BlockArgument>(choice.getInputs()[1]);
  if (!position || position.getOwner() != map.getBody())
    return;
  llvm::ConstantRange range =
      rangeOf(map.getInputs()[position.getArgNumber()], written);
  if (!range.isAllNonNegative() || range.getSignedMax().sge(INT32_MAX))
    return;

  TileBuilder builder(yield);
  auto apply = [&](Function function, ValueRange inputs, Type type) -> Value {
    return ApplyOp::create(builder, type, function, /*is_unsigned=*/false,
                           inputs);
  };
  auto number = [&](Type type, int64_t value) -> Value {
    return arith::ConstantOp::create(builder,
                                     builder.getIntegerAttr(type, value));
  };
  Type narrow = builder.getI32Type();
  Type wide = builder.getI64Type();
  yield->setOperand(0, apply(Function::Select,
                             {choice.getInputs()[0],
                              apply(Function::Convert, position, narrow),
                              number(narrow, INT32_MAX)},
                             narrow));
  for (Value tile : {map.getResult(), least.getResult()})
    tile.setType(TileType::get(typeOf(tile).getShape(), narrow));
  builder.setInsertionPointAfter(least);
  Value widened =
      builder.map(least.getResult(), sizesOf(least), wide, [&](ValueRange x) {
        Value isNone =
            apply(Function::Eq, {x.front(), number(narrow, INT32_MAX)},
                  builder.getI1Type());
        return apply(Function::Select,
                     {isNone, number(wide, none.getSExtValue()),
                      apply(Function::Convert, x.front(), wide)},
                     wide);
      });
  least.getResult().replaceAllUsesExcept(widened, widened.getDefiningOp());
}

namespace {
struct NarrowPositions : impl::NarrowPositionsBase<NarrowPositions> {
  void runOnOperation() override {
    DenseSet<Value> written = rootsWrittenBy(getOperation());
    for (ReduceOp least : collect<ReduceOp>(getOperation()))
      narrowPositions(least, written);
  }
};
} // namespace

} // namespace fractile
