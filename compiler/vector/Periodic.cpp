//===- Periodic.cpp - Sines, cosines and remainders -----------------------===//
//
// An `f32` is reduced in `f64`. Where that is not exact enough, which is rare,
// the C library takes the lanes one by one.
//
//===----------------------------------------------------------------------===//

#include "compiler/vector/Math.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::arith;

namespace fractile {

// With x = n pi + r, or (n + 1/2) pi + r, either is the sine of r but for its
// sign.
Value Math::sineForSingles(Value x, bool isCosine) {
  Value turns =
      multiplyAdd(x, real(std::numbers::inv_pi), real(isCosine ? 0.5 : 0));
  Value shifted = op<AddFOp>(turns, real(shifter()));
  Value n = op<SubFOp>(shifted, real(shifter()));
  if (isCosine)
    n = op<SubFOp>(n, real(0.5));
  Value r = multiplyAdd(n, real(-0x1.10b4611a62633p-29),
                        multiplyAdd(n, real(-0x1.921fb54p+1), x));
  Value size = op<MulFOp>(r, taylor(op<MulFOp>(r, r), 1, 2, 7, -1));
  return asFloat(op<XOrIOp>(asBits(size), op<ShLIOp>(asBits(shifted), 63)));
}

Value Math::doubleSine(Value x, bool isCosine) {
  Value shifted =
      multiplyAdd(x, real(2 * std::numbers::inv_pi), real(shifter()));
  Value n = op<SubFOp>(shifted, real(shifter()));
  Value r = x;
  for (double part : {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69})
    r = multiplyAdd(n, real(-part), r);
  Value square = op<MulFOp>(r, r);
  Value quadrant = op<AddIOp>(asBits(shifted), isCosine ? 1 : 0);
  Value size = select(
      test(IntTest::eq, op<AndIOp>(quadrant, 1), number(0, quadrant)),
      op<MulFOp>(r, taylor(square, 1, 2, 9, -1)), taylor(square, 0, 2, 9, -1));
  return asFloat(
      op<XOrIOp>(asBits(size), op<ShLIOp>(op<AndIOp>(quadrant, 2), 62)));
}

Value Math::sine(Value x, bool isCosine) {
  Value wide = isDouble ? x : widened(x);
  Value usual =
      isDouble ? doubleSine(x, isCosine)
               : cast<TruncFOp>(realType(),
                                Math(b, wide).sineForSingles(wide, isCosine));
  Value isFar =
      test(FloatTest::OGE, magnitude(x), real(isDouble ? 0x1p20 : 0x1p24));
  return unlessRare(usual, isFar, [&] {
    return isCosine ? op<LLVM::CosOp>(x) : op<LLVM::SinOp>(x);
  });
}

// A quotient below 2^27 has the right whole part in an `f64`, and the rest is
// exact there.
Value Math::remainder(Value x, Value y) {
  if (isDouble)
    return op<RemFOp>(x, y);
  Value dividend = widened(x);
  Value divisor = widened(y);
  Value quotient = op<LLVM::FTruncOp>(op<DivFOp>(dividend, divisor));
  Value rest = cast<TruncFOp>(
      realType(), op<SubFOp>(dividend, op<MulFOp>(quotient, divisor)));
  Value isFar =
      test(FloatTest::UGE, magnitude(cast<TruncFOp>(realType(), quotient)),
           real(0x1p27));
  return unlessRare(rest, op<OrIOp>(isFar, isNaN(rest)),
                    [&] { return op<RemFOp>(x, y); });
}

} // namespace fractile
