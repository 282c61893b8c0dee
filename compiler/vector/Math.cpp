//===- Math.cpp - Transcendental functions on vectors ---------------------===//

#include "compiler/vector/Math.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace fractile {

using namespace arith;

/// Below this, the first factor of e^x is no normal number.
constexpr float kLeastPlainExp = -86.98F;

Value Math::multiplyAdd(Value x, Value y, Value z) {
  return LLVM::FMulAddOp::create(b, x, y, z);
}

Value Math::polynomial(Value x, ArrayRef<double> coefficients) {
  Value sum = real(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = multiplyAdd(sum, x, real(coefficient));
  return sum;
}

// e^x = 2^(n - 1) * 2 e^r, with n the integer nearest to x / ln 2. Halving the
// first factor keeps it finite where n is 128.
Math::Factors Math::factorsOfExp(Value x) {
  // Adding this leaves n - 1 in the low bits, with the bias of an exponent.
  constexpr float biased = 0x1.8p23F + 126;
  Value clamped = atMost(x, real(89));
  Value shifted =
      multiplyAdd(clamped, real(std::numbers::log2e_v<float>), real(biased));
  Value n = op<SubFOp>(shifted, real(biased));
  Value r = multiplyAdd(n, real(-ln2Low()),
                        multiplyAdd(n, real(-ln2High()), clamped));
  return {
      op<ShLIOp>(asBits(shifted), mantissaBits()),
      polynomial(r, {2, 2 * 0.999999702F, 2 * 0.499991477F, 2 * 0.166676372F,
                     2 * 0.0418980978F, 2 * 0.00829028338F})};
}

Value Math::flushedProduct(Value x, const Factors &factors) {
  return select(test(FloatTest::UGE, x, real(kLeastPlainExp)),
                op<MulFOp>(factors.rest, asFloat(factors.power)), real(0));
}

Value Math::flushingExp(Value x) { return flushedProduct(x, factorsOfExp(x)); }

Value Math::isInBand(Value x, float nearest, float farthest) {
  // The bits of the band become the least integers, so one test is enough.
  int64_t first = std::bit_cast<uint32_t>(nearest) + 1;
  int64_t end = std::bit_cast<uint32_t>(farthest);
  Value bits = op<AddIOp>(asBits(x), INT32_MIN - first);
  return test(IntTest::slt, bits, number(INT32_MIN + end - first, bits));
}

Value Math::any(Value lanes) {
  if (width == 1)
    return lanes;
  // LLVM would narrow each register's mask before it joined them.
  Value masks = cast<ExtSIOp>(b.getI32Type(), lanes);
  for (int64_t half = width / 2; half >= b.isa.lanes && widthOf(masks) % 2 == 0;
       half /= 2)
    masks = op<OrIOp>(
        b.shuffle(masks, masks, llvm::to_vector(llvm::seq(half))),
        b.shuffle(masks, masks, llvm::to_vector(llvm::seq(half, 2 * half))));
  return vector::ReductionOp::create(
      b, vector::CombiningKind::OR,
      test(IntTest::slt, masks, b.constant(b.getZeroAttr(masks.getType()))));
}

// Arithmetic on a subnormal can take a hundred cycles. So a tiny result is
// computed in units of 2^-149, and that whole number is its bits. Masked scores
// lie below all that, and do not take the branch.
Value Math::exp(Value x) {
  if (isDouble)
    return doubleExp(x);
  Value isTiny = isInBand(x, kLeastPlainExp, -104);
  Factors factors = factorsOfExp(x);
  return unlessRare(flushedProduct(x, factors), isTiny, [&] {
    Value power = asFloat(op<AddIOp>(factors.power, 149 << mantissaBits()));
    return asFloat(cast<FPToSIOp>(b.getI32Type(),
                                  multiplyAdd(factors.rest, power, real(0.5))));
  });
}

Value Math::unlessRare(Value usual, Value isRare, function_ref<Value()> rare) {
  auto branch = scf::IfOp::create(b, usual.getType(), any(isRare),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, select(isRare, rare(), usual));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, usual);
  return branch.getResult(0);
}

// 1 + f is between sqrt(1/2) and sqrt(2).
Math::Logarithm Math::partsOfLog(Value x) {
  int64_t rootOfHalf = isDouble ? 0x3fe6a09e667f3bcd : 0x3f3504f3;
  Value isTiny = test(FloatTest::OLT, x, real(std::ldexp(1.0, 1 - bias())));
  Value bits = asBits(op<MulFOp>(
      x, select(isTiny, real(std::ldexp(1.0, mantissaBits())), real(1))));
  Value exponent, n;
  if (isDouble) {
    // Most CPUs neither shift nor convert a signed 64-bit lane.
    exponent = op<SubIOp>(
        op<ShRUIOp>(op<AddIOp>(bits, (int64_t{1} << 62) - rootOfHalf), 52),
        1024);
    n = op<SubFOp>(
        asFloat(op<AddIOp>(exponent, std::bit_cast<int64_t>(shifter()))),
        real(shifter()));
  } else {
    exponent = op<ShRSIOp>(op<SubIOp>(bits, rootOfHalf), 23);
    n = cast<SIToFPOp>(realType(), exponent);
  }
  Value f = op<SubFOp>(
      asFloat(op<SubIOp>(bits, op<ShLIOp>(exponent, mantissaBits()))), real(1));
  n = op<SubFOp>(n, select(isTiny, real(mantissaBits()), real(0)));
  if (!isDouble)
    return {n, f,
            polynomial(f, {-0.499999881F, 0.333333254F, -0.250015825F,
                           0.200019747F, -0.166090816F, 0.141818136F,
                           -0.132429853F, 0.129044935F, -0.0762185603F})};
  // The series of 2 atanh(s), with s = f / (2 + f).
  SmallVector<double> coefficients;
  for (int k = 1; k <= (isPrecise ? 10 : 6); ++k)
    coefficients.push_back(2.0 / (2 * k + 1));
  Value d = op<DivFOp>(real(1), op<AddFOp>(f, real(2)));
  Value s = op<MulFOp>(f, d);
  Value tail = polynomial(op<MulFOp>(s, s), coefficients);
  return {n, f, op<MulFOp>(d, multiplyAdd(op<MulFOp>(d, s), tail, real(-1)))};
}

Value Math::withLimitsOfLog(Value x, Value result) {
  result = select(test(FloatTest::OLT, x, real(INFINITY)), result, x);
  result = select(test(FloatTest::OEQ, x, real(0)), real(-INFINITY), result);
  return select(test(FloatTest::OLT, x, real(0)), real(NAN), result);
}

Value Math::log(Value x) {
  auto [n, f, rest] = partsOfLog(x);
  Value small =
      multiplyAdd(op<MulFOp>(f, f), rest, op<MulFOp>(n, real(ln2Low())));
  return withLimitsOfLog(x,
                         multiplyAdd(n, real(ln2High()), op<AddFOp>(f, small)));
}

Value Math::saturating(Value x, float end, ArrayRef<double> p,
                       ArrayRef<double> q) {
  // Beyond the end only x grows, which takes the ratio past 1 for good.
  Value square = atMost(op<MulFOp>(x, x), real(end * end));
  Value ratio =
      op<DivFOp>(op<MulFOp>(x, polynomial(square, p)), polynomial(square, q));
  return atLeast(atMost(ratio, real(1)), real(-1));
}

Value Math::tanh(Value x) {
  if (isDouble)
    return doubleTanh(x);
  return saturating(
      x, 9.02F,
      {1, 0.133826882F, 0.00349745783F, 2.06358254e-05F, 1.33842954e-08F},
      {1, 0.467160076F, 0.0258843619F, 0.000328851776F, 7.79025129e-07F});
}

Value Math::erf(Value x) {
  if (isDouble)
    return doubleErf(x);
  return saturating(x, 3.92F,
                    {1.12837923F, 0.189879656F, 0.0526793264F, 0.00374284456F,
                     0.000284339359F, 2.05388437e-06F},
                    {1, 0.501609385F, 0.113891438F, 0.0149240177F,
                     0.00115693314F, 3.8102291e-05F});
}

} // namespace fractile
