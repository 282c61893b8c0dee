//===- Elementwise.cpp - Evaluates maps on vectors ------------------------===//

#include "compiler/cpu/Elementwise.h"

#include "compiler/cpu/Conversions.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

namespace {

class Evaluator {
public:
  Evaluator(VectorBuilder &builder, int64_t width,
            function_ref<Value(Value)> bitsOf)
      : builder(builder), width(width), bitsOf(bitsOf) {}

  /// The elements of `tile`, in register form.
  Value evaluate(Value tile) {
    auto map = tile.getDefiningOp<MapOp>();
    if (!map)
      return fromStorage(builder, bitsOf(tile), typeOf(tile).getElementType());
    for (auto [input, element] :
         llvm::zip_equal(map.getInputs(), map.getBody()->getArguments()))
      vectors.map(element, evaluate(input));
    return lookup(map.getBody()->getTerminator()->getOperand(0));
  }

private:
  Value lookup(Value scalar) {
    if (!vectors.contains(scalar))
      vectors.map(scalar, vectorize(scalar));
    return vectors.lookup(scalar);
  }

  Value vectorize(Value scalar) {
    if (TypedAttr attr; matchPattern(scalar, m_Constant(&attr))) {
      if (auto real = dyn_cast<FloatAttr>(attr))
        attr = builder.getF32FloatAttr(real.getValue().convertToFloat());
      return builder.splatConstant(attr, width);
    }
    Operation *op = scalar.getDefiningOp();
    Value operand = lookup(op->getOperand(0));
    if (isa<arith::ExtFOp>(op))
      return operand;
    return fromStorage(builder, toStorage(builder, operand, scalar.getType()),
                       scalar.getType());
  }

  VectorBuilder &builder;
  int64_t width;
  function_ref<Value(Value)> bitsOf;
  IRMapping vectors;
};

} // namespace

Value evaluateMove(VectorBuilder &builder, MoveOp move, int64_t width,
                   function_ref<Value(Value)> bitsOf) {
  Value source = move.getSource();
  Type from = typeOf(source).getElementType();
  Type to = typeOf(move.getDest()).getElementType();
  // A plain copy keeps every bit, those of a NaN included.
  if (from == to && !source.getDefiningOp<MapOp>())
    return bitsOf(source);
  Value value = Evaluator(builder, width, bitsOf).evaluate(source);
  return toStorage(builder, convertInteger(builder, value, from, to), to);
}

} // namespace fractile
