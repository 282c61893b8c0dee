//===- Epilogue.cpp - What mmad and fixpipe can do to a product -----------===//

#include "compiler/cube/lower/Epilogue.h"

#include "compiler/cube/Chips.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// Past conversions to the 32 bits that the chip computes in.
static Value unwidened(Value value) {
  Builder builder(value.getContext());
  return unconverted(unconverted(value, builder.getF32Type()),
                     builder.getI32Type());
}

/// If `value` is a signed `function` of one `operand` type, becomes that
/// operand.
static bool peel(Value &value, Function function, Type operand) {
  auto apply = value.getDefiningOp<ApplyOp>();
  if (!apply || apply.getFunction() != function || apply.getIsUnsigned() ||
      apply.getInputs().front().getType() != operand)
    return false;
  value = unwidened(apply.getInputs().front());
  return true;
}

/// If `value` is `function` of something that `takes` accepts, and of one other
/// thing, becomes that other.
static void peel(Value &value, Function function,
                 function_ref<bool(Value)> takes) {
  auto apply = value.getDefiningOp<ApplyOp>();
  if (!apply || apply.getFunction() != function || apply.getIsUnsigned() ||
      (apply.getType().isInteger() && !apply.getType().isInteger(32)))
    return;
  for (unsigned side : {1, 0})
    if (takes(unwidened(apply.getInputs()[side]))) {
      value = unwidened(apply.getInputs()[1 - side]);
      return;
    }
}

std::optional<Epilogue> Epilogue::match(Value tile, Type stored,
                                        bool isTransposed) {
  Epilogue epilogue{matmulOf(tile)};
  if (!chipOf(epilogue.matmul).hasFixpipe())
    return epilogue;
  cube::PlanAttr plan = cube::planOf(epilogue.matmul);
  // Before there is a plan, its tiles are taken to fit the tables.
  std::array<int64_t, 2> widths{plan ? plan.getN()[0] : 1,
                                plan ? plan.getN()[1] : 1};
  unsigned rowAxis = typeOf(tile).getRank() - (isTransposed ? 1 : 2);
  Type sums = sumTypeOf(epilogue.matmul);
  Type f32 = Float32Type::get(tile.getContext());
  auto takeRow = [&](Value value, Value &row, Type held, cube::Space space,
                     int64_t columns) {
    bool fits =
        isa<TileType>(value.getType()) && !isComputed(value) &&
        typeOf(value).getElementType().isInteger() == held.isInteger() &&
        !Access::of(value).rootAxisOf(rowAxis) && !Access::of(value).isIota() &&
        !goesThroughUnfold(value) &&
        columns * 4 <= chipOf(epilogue.matmul).bytes[toRuntime(space)];
    if (fits)
      row = value;
    return fits;
  };
  auto takeZero = [&](Value other) {
    return epilogue.relu = matchPattern(other, m_AnyZeroFloat()) ||
                           matchPattern(other, m_Zero());
  };

  Value value = isa<FloatType>(stored) ? unwidened(unconverted(tile, stored))
                                       : unwidened(tile);
  bool isScaled = isa<FloatType>(stored) || stored.isSignlessInteger(8);
  // FB holds both the scales and the offsets.
  int64_t inFb = 2 * widths[1];
  if (stored.isSignlessInteger(8)) {
    if (sums.isF32() || !typeOf(tile).getElementType().isSignlessInteger(8) ||
        !peel(value, Function::Convert, f32))
      return std::nullopt;
    peel(value, Function::Add, [&](Value other) {
      return takeRow(other, epilogue.offset, f32, cube::Space::FB, inFb);
    });
    if (!peel(value, Function::Round, f32))
      return std::nullopt;
  }
  peel(value, Function::Max, takeZero);
  if (isScaled) {
    peel(value, Function::Mul, [&](Value other) {
      return matchPattern(other, m_Constant(&epilogue.factor)) ||
             takeRow(other, epilogue.scale, f32, cube::Space::FB, inFb);
    });
    auto converts = value.getDefiningOp<ApplyOp>();
    if (sums.isInteger() &&
        !(converts &&
          (converts.getType().isF32() || converts.getType() == stored) &&
          peel(value, Function::Convert, sums)))
      return std::nullopt;
  }
  peel(value, Function::Add, [&](Value other) {
    return takeRow(other, epilogue.bias, sums, cube::Space::BT, widths[0]);
  });
  // A half product is rounded, which fixpipe can do only as it stores.
  Type type = epilogue.matmul.getType().getElementType();
  if (value != epilogue.matmul.getResult() || (!isScaled && stored != sums) ||
      (type != sums && type != stored))
    return std::nullopt;
  return epilogue;
}

} // namespace fractile
