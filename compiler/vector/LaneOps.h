//===- LaneOps.h - Short names for ops on every lane ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_LANEOPS_H
#define FRACTILE_COMPILER_VECTOR_LANEOPS_H

#include "compiler/vector/VectorBuilder.h"

#include "mlir/IR/TypeUtilities.h"

namespace fractile {

/// Builds arithmetic on scalars, or on vectors of one width.
class LaneOps {
public:
  using FloatTest = mlir::arith::CmpFPredicate;
  using IntTest = mlir::arith::CmpIPredicate;

  LaneOps(VectorBuilder &builder, mlir::Value like)
      : b(builder), width(widthOf(like)),
        isDouble(mlir::getElementTypeOrSelf(like).isF64()) {}

protected:
  /// Reals are `f64` if `like` is, and else `f32`.
  mlir::Type realType() {
    return isDouble ? mlir::Type(b.getF64Type()) : b.getF32Type();
  }

  mlir::Value real(double x) {
    return b.splatConstant(b.getFloatAttr(realType(), x), width);
  }

  /// `n`, wrapped to the integer type of `like`.
  mlir::Value number(int64_t n, mlir::Value like) {
    mlir::Type type = mlir::getElementTypeOrSelf(like);
    return b.splatConstant(
        b.getIntegerAttr(
            type, llvm::APInt(64, n).trunc(type.getIntOrFloatBitWidth())),
        width);
  }

  template <typename Op, typename... Values>
  mlir::Value op(mlir::Value first, Values... rest) {
    if constexpr ((std::is_integral_v<Values> && ...))
      return Op::create(b, first, number(rest, first)...);
    else
      return Op::create(b, first, rest...);
  }

  template <typename Op>
  mlir::Value cast(mlir::Type scalar, mlir::Value value) {
    return Op::create(b, withWidth(scalar, width), value);
  }

  mlir::Value asBits(mlir::Value value) {
    return cast<mlir::arith::BitcastOp>(b.getIntegerType(isDouble ? 64 : 32),
                                        value);
  }
  mlir::Value asFloat(mlir::Value bits) {
    return cast<mlir::arith::BitcastOp>(realType(), bits);
  }

  mlir::Value test(FloatTest predicate, mlir::Value x, mlir::Value y) {
    return mlir::arith::CmpFOp::create(b, predicate, x, y);
  }
  mlir::Value test(IntTest predicate, mlir::Value x, mlir::Value y) {
    return mlir::arith::CmpIOp::create(b, predicate, x, y);
  }
  mlir::Value select(mlir::Value condition, mlir::Value then,
                     mlir::Value otherwise) {
    return mlir::arith::SelectOp::create(b, condition, then, otherwise);
  }
  mlir::Value isNaN(mlir::Value x) { return test(FloatTest::UNO, x, x); }

  /// One instruction each, which gives `x` if either is NaN.
  mlir::Value atLeast(mlir::Value x, mlir::Value floor) {
    return select(test(FloatTest::OGT, floor, x), floor, x);
  }
  mlir::Value atMost(mlir::Value x, mlir::Value ceiling) {
    return select(test(FloatTest::OLT, ceiling, x), ceiling, x);
  }

  VectorBuilder &b;
  int64_t width;
  bool isDouble;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_LANEOPS_H
