//===- Elementwise.cpp - Evaluates maps on vectors ------------------------===//

#include "compiler/vector/Elementwise.h"

#include "compiler/analysis/Statement.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Functions.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Value toRegisters(VectorBuilder &builder, TypedAttr scalar, int64_t width) {
  if (auto real = dyn_cast<FloatAttr>(scalar); real && !real.getType().isF64())
    scalar = builder.getF32FloatAttr(real.getValue().convertToFloat());
  return builder.splatConstant(scalar, width);
}

Value evaluate(VectorBuilder &builder, Value tile, int64_t width,
               LeafBits bitsOf) {
  // By tile, and by scalar of a map's body.
  DenseMap<Value, Value> registers;
  auto lookup = [&](Value scalar) {
    TypedAttr attr;
    return matchPattern(scalar, m_Constant(&attr))
               ? toRegisters(builder, attr, width)
               : registers.lookup(scalar);
  };
  for (const Node &node : nodesOf(tile)) {
    auto map = node.tile.getDefiningOp<MapOp>();
    if (!map) {
      if (isTableOf(node.tile, tile))
        registers[node.tile] = node.tile;
      else if (!registers.contains(node.tile))
        registers[node.tile] = fromStorage(builder, bitsOf(node.tile, {}),
                                           typeOf(node.tile).getElementType());
      continue;
    }
    for (auto [input, element] :
         llvm::zip_equal(map.getInputs(), map.getBody()->getArguments()))
      registers.insert({element, registers.lookup(input)});
    for (Operation &op : map.getBody()->without_terminator())
      if (auto pick = dyn_cast<PickOp>(op)) {
        Value table = lookup(pick.getTable());
        Value bits =
            bitsOf(table, llvm::map_to_vector(pick.getIndices(), lookup));
        registers[pick] =
            fromStorage(builder, bits, typeOf(table).getElementType());
      } else if (op.getNumOperands() > 0)
        registers.insert(
            {op.getResult(0),
             applyOp(builder, &op,
                     llvm::map_to_vector(op.getOperands(), lookup))});
    registers.insert(
        {map, lookup(map.getBody()->getTerminator()->getOperand(0))});
  }
  return registers.lookup(tile);
}

Value evaluateMove(VectorBuilder &builder, StatementOp statement, int64_t width,
                   LeafBits bitsOf) {
  Value source = statement.getSource();
  Type from = typeOf(source).getElementType();
  Type to = typeOf(statement.getDest()).getElementType();
  // A plain copy keeps every bit, those of a NaN included.
  if (from == to && !source.getDefiningOp<MapOp>())
    return bitsOf(source, {});
  Value value = evaluate(builder, source, width, bitsOf);
  return toStorage(builder, convertInteger(builder, value, from, to), to);
}

} // namespace fractile
