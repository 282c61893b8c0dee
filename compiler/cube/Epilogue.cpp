//===- Epilogue.cpp - What mmad and fixpipe can do to a product -----------===//

#include "compiler/cube/Epilogue.h"

#include "compiler/cube/CubeTarget.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// Follows a tile or a scalar through the edges of maps, to the scalar op, leaf
/// or matmul that gives it.
static Value originOf(Value value) {
  if (auto map = value.getDefiningOp<MapOp>())
    return originOf(map.getBody()->getTerminator()->getOperand(0));
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto map = dyn_cast<MapOp>(argument.getOwner()->getParentOp()))
      return originOf(map.getInputs()[argument.getArgNumber()]);
  return value;
}

/// The same, past conversions of floats to `type`.
static Value unconverted(Value value, Type type) {
  value = originOf(value);
  auto apply = value.getDefiningOp<ApplyOp>();
  if (apply && apply.getFunction() == Function::Convert &&
      apply.getType() == type &&
      isa<FloatType>(apply.getInputs().front().getType()))
    return unconverted(apply.getInputs().front(), type);
  return value;
}

static Value unwidened(Value value) {
  return unconverted(value, Float32Type::get(value.getContext()));
}

/// If `value` is `function` of something that `takes` accepts, and of one other
/// thing, becomes that other.
static void peel(Value &value, Function function,
                 function_ref<bool(Value)> takes) {
  auto apply = value.getDefiningOp<ApplyOp>();
  if (!apply || apply.getFunction() != function)
    return;
  for (unsigned side : {1, 0})
    if (takes(unwidened(apply.getInputs()[side]))) {
      value = unwidened(apply.getInputs()[1 - side]);
      return;
    }
}

std::optional<Epilogue> Epilogue::match(Value tile, Type stored) {
  Epilogue epilogue{matmulOf(tile)};
  CubePlanAttr plan = epilogue.matmul.getCubePlanAttr();
  auto takeRow = [&](Value value, Value &row, cube::Space space,
                     int64_t columns) {
    bool fits = isa<TileType>(value.getType()) && !isComputed(value) &&
                isa<FloatType>(typeOf(value).getElementType()) &&
                !Access::of(value).rootAxisOf(0) &&
                columns * 4 <= chipOf(epilogue.matmul).bytes[toRuntime(space)];
    if (fits)
      row = value;
    return fits;
  };
  Value value = unwidened(unconverted(tile, stored));
  peel(value, Function::Max, [&](Value other) {
    return epilogue.relu = matchPattern(other, m_AnyZeroFloat());
  });
  peel(value, Function::Mul, [&](Value other) {
    return matchPattern(other, m_Constant(&epilogue.factor)) ||
           takeRow(other, epilogue.scale, cube::Space::FB, plan.getN()[1]);
  });
  peel(value, Function::Add, [&](Value other) {
    return takeRow(other, epilogue.bias, cube::Space::BT, plan.getN()[0]);
  });
  // A half product is rounded, which fixpipe can do only as it stores.
  Type type = epilogue.matmul.getType().getElementType();
  if (value != epilogue.matmul.getResult() || !isa<FloatType>(stored) ||
      (!type.isF32() && type != stored))
    return std::nullopt;
  return epilogue;
}

} // namespace fractile
