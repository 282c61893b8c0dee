//===- Math.h - Transcendental functions on vectors -------------*- C++ -*-===//
//
// The coefficients are minimax fits, or else Taylor's. docs/functions.md
// states the bounds, and test_math.py holds the code to them.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_VECTOR_MATH_H
#define FRACTILE_COMPILER_VECTOR_MATH_H

#include "compiler/vector/LaneOps.h"

#include <numbers>

namespace fractile {

/// Each takes and gives lanes of one type, `f32` or `f64`. The most used have
/// forms tuned for `f32` (Math.cpp); the rest are series (Series.cpp,
/// Periodic.cpp).
class Math : LaneOps {
public:
  using LaneOps::LaneOps;

  mlir::Value exp(mlir::Value x);
  /// For `f32`. Gives 0 below -86.98, and so needs no branch.
  mlir::Value flushingExp(mlir::Value x);
  mlir::Value exp2(mlir::Value x);
  mlir::Value expm1(mlir::Value x);
  mlir::Value log(mlir::Value x);
  mlir::Value log2(mlir::Value x);
  mlir::Value log1p(mlir::Value x);
  mlir::Value pow(mlir::Value x, mlir::Value y);
  mlir::Value tanh(mlir::Value x);
  mlir::Value erf(mlir::Value x);
  mlir::Value sine(mlir::Value x, bool isCosine);
  /// C's `fmod`, but for the sign of a zero.
  mlir::Value remainder(mlir::Value x, mlir::Value y);

private:
  int mantissaBits() const { return isDouble ? 52 : 23; }
  int bias() const { return isDouble ? 1023 : 127; }
  /// Adding this leaves the nearest whole number in the low bits.
  double shifter() const { return isDouble ? 0x1.8p52 : 0x1.8p23; }
  /// ln 2 in two parts. The first has so few bits that its multiples are exact.
  double ln2High() const { return isDouble ? 0x1.62e42feep-1 : 0.693359375; }
  double ln2Low() const {
    return isDouble ? 0x1.a39ef35793c76p-33 : std::numbers::ln2 - ln2High();
  }

  mlir::Value multiplyAdd(mlir::Value x, mlir::Value y, mlir::Value z);
  /// The constant term comes first.
  mlir::Value polynomial(mlir::Value x, llvm::ArrayRef<double> coefficients);
  /// The sum over `k` of `(sign * x)^k / (first + k * step)!`.
  mlir::Value taylor(mlir::Value x, int first, int step, int terms,
                     double sign = 1);
  mlir::Value magnitude(mlir::Value x);
  /// For an `x` that is far below the shifter.
  mlir::Value nearest(mlir::Value x);
  mlir::Value widened(mlir::Value x);
  mlir::Value any(mlir::Value lanes);
  /// `rare()` in the lanes that need it, which is computed only if any does.
  mlir::Value unlessRare(mlir::Value usual, mlir::Value isRare,
                         llvm::function_ref<mlir::Value()> rare);

  /// The bits of a power of two, whose exponent may have wrapped, and a float.
  struct Factors {
    mlir::Value power, rest;
  };
  Factors factorsOfExp(mlir::Value x);
  mlir::Value flushedProduct(mlir::Value x, const Factors &factors);
  /// Whether `x` is strictly between two numbers of one sign.
  mlir::Value isInBand(mlir::Value x, float nearest, float farthest);
  /// `x * p(x^2) / q(x^2)`, for an odd function that is 1 from `end` on.
  mlir::Value saturating(mlir::Value x, float end, llvm::ArrayRef<double> p,
                         llvm::ArrayRef<double> q);

  mlir::Value powerOfTwo(mlir::Value n);
  /// `e^r - 1`, for an `r` within ln 2 / 2 of 0.
  mlir::Value expm1Near(mlir::Value r);
  /// `2^n e^r`, or 0 where it `vanishes`.
  mlir::Value scaledExp(mlir::Value n, mlir::Value r, mlir::Value vanishes);
  /// `n` and `r` of `x = n ln 2 + r`.
  std::pair<mlir::Value, mlir::Value> reduceByLn2(mlir::Value x);
  mlir::Value doubleExp(mlir::Value x);
  mlir::Value doubleTanh(mlir::Value x);
  mlir::Value doubleErf(mlir::Value x);
  mlir::Value doubleSine(mlir::Value x, bool isCosine);
  mlir::Value sineForSingles(mlir::Value x, bool isCosine);

  /// Of `x = 2^n (1 + f)`, where `log(1 + f) = f + f^2 rest`.
  struct Logarithm {
    mlir::Value n, f, rest;
  };
  Logarithm partsOfLog(mlir::Value x);
  mlir::Value withLimitsOfLog(mlir::Value x, mlir::Value result);

  /// Whether results need every digit of an `f64`.
  bool isPrecise = isDouble;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_MATH_H
