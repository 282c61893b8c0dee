//===- Math.h - Transcendental functions on vectors -------------*- C++ -*-===//
//
// The coefficients are minimax fits of the relative error. docs/functions.md
// states the bounds, and test_math.py holds the code to them.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_VECTOR_MATH_H
#define FRACTILE_COMPILER_VECTOR_MATH_H

#include "compiler/vector/LaneOps.h"

namespace fractile {

/// Each takes and gives `f32` lanes.
class Math : LaneOps {
public:
  using LaneOps::LaneOps;

  mlir::Value exp(mlir::Value x);
  /// Gives 0 below -86.98, and so needs no branch.
  mlir::Value flushingExp(mlir::Value x);
  mlir::Value log(mlir::Value x);
  mlir::Value tanh(mlir::Value x);
  mlir::Value erf(mlir::Value x);

private:
  mlir::Value multiplyAdd(mlir::Value x, mlir::Value y, mlir::Value z);

  /// The bits of a power of two, whose exponent may have wrapped, and a float.
  struct Factors {
    mlir::Value power, rest;
  };
  Factors factorsOfExp(mlir::Value x);
  mlir::Value flushedProduct(mlir::Value x, const Factors &factors);

  /// Whether `x` is strictly between two numbers of one sign.
  mlir::Value isInBand(mlir::Value x, float nearest, float farthest);
  mlir::Value any(mlir::Value lanes);

  /// The constant term comes first.
  mlir::Value polynomial(mlir::Value x, llvm::ArrayRef<float> coefficients);

  /// `x * p(x^2) / q(x^2)`, for an odd function that is 1 from `end` on.
  mlir::Value saturating(mlir::Value x, float end, llvm::ArrayRef<float> p,
                         llvm::ArrayRef<float> q);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_MATH_H
