//===- Series.cpp - Exponentials and logarithms in either precision -------===//

#include "compiler/vector/Math.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::arith;

namespace fractile {

Value Math::taylor(Value x, int first, int step, int terms, double sign) {
  SmallVector<double> coefficients;
  for (int k = 0; k < terms; ++k) {
    double factorial = 1;
    for (int factor = first + k * step; factor > 1; --factor)
      factorial *= factor;
    coefficients.push_back((k % 2 == 0 ? 1 : sign) / factorial);
  }
  return polynomial(x, coefficients);
}

Value Math::magnitude(Value x) { return op<LLVM::FAbsOp>(x); }

Value Math::nearest(Value x) {
  return op<SubFOp>(op<AddFOp>(x, real(shifter())), real(shifter()));
}

Value Math::widened(Value x) { return cast<ExtFOp>(b.getF64Type(), x); }

Value Math::powerOfTwo(Value n) {
  return asFloat(op<ShLIOp>(asBits(op<AddFOp>(n, real(shifter() + bias()))),
                            mantissaBits()));
}

Value Math::expm1Near(Value r) {
  int terms = isPrecise ? 12 : isDouble ? 7 : 6;
  return multiplyAdd(op<MulFOp>(r, r), taylor(r, 2, 1, terms), r);
}

// Two factors reach the subnormals and infinity. What vanishes is made 0 first,
// since an underflow can take a hundred cycles.
Value Math::scaledExp(Value n, Value r, Value vanishes) {
  Value half = nearest(op<MulFOp>(n, real(0.5)));
  Value rest = select(vanishes, real(0), op<AddFOp>(expm1Near(r), real(1)));
  return op<MulFOp>(op<MulFOp>(rest, powerOfTwo(half)),
                    powerOfTwo(op<SubFOp>(n, half)));
}

std::pair<Value, Value> Math::reduceByLn2(Value x) {
  Value n = nearest(op<MulFOp>(x, real(std::numbers::log2e)));
  return {n,
          multiplyAdd(n, real(-ln2Low()), multiplyAdd(n, real(-ln2High()), x))};
}

Value Math::doubleExp(Value x) {
  auto [n, r] = reduceByLn2(atMost(atLeast(x, real(-746)), real(710)));
  return scaledExp(n, r, test(FloatTest::OLT, x, real(-746)));
}

Value Math::exp2(Value x) {
  Value least = real(-bias() - mantissaBits() - 1);
  Value clamped = atMost(atLeast(x, least), real(bias() + 1));
  Value n = nearest(clamped);
  return scaledExp(n,
                   op<MulFOp>(op<SubFOp>(clamped, n), real(std::numbers::ln2)),
                   test(FloatTest::OLT, x, least));
}

// Half of 2^n is finite where 2^n is not.
Value Math::expm1(Value x) {
  auto [n, r] =
      reduceByLn2(atMost(atLeast(x, real(-40)), real(isDouble ? 710 : 89)));
  Value half = powerOfTwo(op<SubFOp>(n, real(1)));
  Value result = multiplyAdd(half, expm1Near(r), op<SubFOp>(half, real(0.5)));
  return select(test(FloatTest::OLT, magnitude(x), real(0x1p-60)), x,
                op<AddFOp>(result, result));
}

Value Math::log2(Value x) {
  auto [n, f, rest] = partsOfLog(x);
  Value natural = multiplyAdd(op<MulFOp>(f, f), rest, f);
  return withLimitsOfLog(x, multiplyAdd(natural, real(std::numbers::log2e), n));
}

// What the sum lost to rounding comes back through the derivative.
Value Math::log1p(Value x) {
  Value sum = op<AddFOp>(x, real(1));
  Value lost = op<DivFOp>(op<SubFOp>(x, op<SubFOp>(sum, real(1))), sum);
  Value result = op<AddFOp>(log(sum), select(isNaN(lost), real(0), lost));
  return select(test(FloatTest::OEQ, x, real(0)), x, result);
}

// An `f64` has the digits to spare for exp(y log x) of an `f32`.
Value Math::pow(Value x, Value y) {
  if (isDouble)
    return op<LLVM::PowOp>(x, y);
  Value size = magnitude(x);
  Value base = widened(size);
  Math wide(b, base);
  wide.isPrecise = false;
  Value result = cast<TruncFOp>(
      realType(), wide.exp(op<MulFOp>(widened(y), wide.log(base))));
  Value isOne = op<OrIOp>(test(FloatTest::OEQ, size, real(1)),
                          test(FloatTest::OEQ, y, real(0)));
  result = select(isOne, real(1), result);
  return unlessRare(
      result, test(IntTest::slt, asBits(x), number(0, asBits(x))), [&] {
        auto isWhole = [&](Value own) {
          return test(FloatTest::OEQ, op<LLVM::FTruncOp>(own), own);
        };
        Value isFinite = op<AndIOp>(test(FloatTest::OLT, x, real(0)),
                                    test(FloatTest::OGT, x, real(-INFINITY)));
        return select(isWhole(y),
                      select(isWhole(op<MulFOp>(y, real(0.5))), result,
                             op<NegFOp>(result)),
                      select(isFinite, real(NAN), result));
      });
}

Value Math::doubleTanh(Value x) {
  Value excess = expm1(op<MulFOp>(atMost(magnitude(x), real(20)), real(2)));
  return op<LLVM::CopySignOp>(op<DivFOp>(excess, op<AddFOp>(excess, real(2))),
                              x);
}

// Below 1 it is its series. Beyond, erfc(x) e^(x^2) is smooth in (x - 3) / (x +
// 3).
Value Math::doubleErf(Value x) {
  Value size = atMost(magnitude(x), real(6));
  Value square = op<MulFOp>(size, size);
  SmallVector<double> series;
  double term = 2 * std::numbers::inv_sqrtpi;
  for (int k = 0; k < 18; term /= -++k)
    series.push_back(term / (2 * k + 1));
  Value scaled = polynomial(
      op<DivFOp>(op<SubFOp>(size, real(3)), op<AddFOp>(size, real(3))),
      {0.17900115118138996, -0.3262335600430372, 0.24560380171233487,
       -0.15011593650077898, 0.07166583719747308, -0.024392499318915004,
       0.004269136356961225, 0.0007077464666941425, -0.0005970624964924544,
       4.525434558991009e-05, 6.406279226046039e-05, -1.2845780030775907e-05,
       -8.00978093907608e-06, 2.0135111426447427e-06, 1.2755818949624478e-06,
       3.381355142042904e-09});
  Value far = multiplyAdd(op<NegFOp>(scaled), exp(op<NegFOp>(square)), real(1));
  Value near = op<MulFOp>(size, polynomial(square, series));
  return op<LLVM::CopySignOp>(
      select(test(FloatTest::OLT, size, real(1)), near, far), x);
}

} // namespace fractile
