//===- Functions.cpp - The functions of tile.apply ------------------------===//

#include "compiler/vector/Functions.h"

#include "compiler/analysis/Ensure.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Math.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

namespace fractile {

using namespace arith;
using tile::Function;

namespace {

class FloatFunctions : LaneOps {
public:
  using LaneOps::LaneOps;

  Value apply(Function function, Value x, Value y) {
    using enum Function;
    switch (function) {
      // clang-format off
    case Add: return op<AddFOp>(x, y);
    case Sub: return op<SubFOp>(x, y);
    case Mul: return op<MulFOp>(x, y);
    case Div: return op<DivFOp>(x, y);
    case FloorDiv: return floorDivide(x, y);
    case Mod: return modulo(x, y);
    case Pow: return Math(b, x).pow(x, y);
    case Neg: return op<NegFOp>(x);
    case Abs: return op<LLVM::FAbsOp>(x);
    case Exp: return Math(b, x).exp(x);
    case Log: return Math(b, x).log(x);
    case Tanh: return Math(b, x).tanh(x);
    case Erf: return Math(b, x).erf(x);
    case Sqrt: return op<LLVM::SqrtOp>(x);
    case Sin: return Math(b, x).sine(x, /*isCosine=*/false);
    case Cos: return Math(b, x).sine(x, /*isCosine=*/true);
    case Exp2: return Math(b, x).exp2(x);
    case Expm1: return Math(b, x).expm1(x);
    case Log2: return Math(b, x).log2(x);
    case Log1p: return Math(b, x).log1p(x);
    case Round: return op<LLVM::RoundEvenOp>(x);
    case Floor: return op<LLVM::FFloorOp>(x);
    case Ceil: return op<LLVM::FCeilOp>(x);
    case Trunc: return op<LLVM::FTruncOp>(x);
    case Eq: return test(FloatTest::OEQ, x, y);
    case Ne: return test(FloatTest::UNE, x, y);
    case Lt: return test(FloatTest::OLT, x, y);
    case Le: return test(FloatTest::OLE, x, y);
    case Min: return extreme(/*isMax=*/false, x, y);
    case Max: return extreme(/*isMax=*/true, x, y);
    default: return {};
      // clang-format on
    }
  }

  Value toInteger(Value x, Type type) {
    unsigned bits = type.getIntOrFloatBitWidth();
    if (bits == 1)
      return test(FloatTest::UNE, x, real(0));
    bool isUnsigned = type.isUnsignedInteger();
    double end =
        std::ldexp(1.0, static_cast<int>(isUnsigned ? bits : bits - 1));
    Value clamped = atMost(
        atLeast(select(isNaN(x), real(0), x), real(isUnsigned ? 0 : -end)),
        real(end * (1 - (isDouble ? 0x1p-53 : 0x1p-24))));
    Type signless = tile::getSignless(type);
    if (bits < 32)
      return cast<TruncIOp>(signless, cast<FPToSIOp>(b.getI32Type(), clamped));
    Value result = isUnsigned ? cast<FPToUIOp>(signless, clamped)
                              : cast<FPToSIOp>(signless, clamped);
    auto most = static_cast<int64_t>(
        APSInt::getMaxValue(bits, isUnsigned).getZExtValue());
    return select(test(FloatTest::OGE, x, real(end)), number(most, result),
                  result);
  }

private:
  Value extreme(bool isMax, Value x, Value y) {
    // With a constant `y`, LLVM drops the test for its NaN.
    if (matchPattern(x, m_Constant()))
      std::swap(x, y);
    return select(isNaN(y), y, isMax ? atLeast(x, y) : atMost(x, y));
  }

  /// Whether C's remainder has the other sign than Python's.
  Value overshoots(Value remainder, Value y) {
    return op<AndIOp>(test(FloatTest::ONE, remainder, real(0)),
                      op<XOrIOp>(test(FloatTest::OLT, remainder, real(0)),
                                 test(FloatTest::OLT, y, real(0))));
  }

  Value modulo(Value x, Value y) {
    Value remainder = Math(b, x).remainder(x, y);
    return op<LLVM::CopySignOp>(
        select(overshoots(remainder, y), op<AddFOp>(remainder, y), remainder),
        y);
  }

  Value floorDivide(Value x, Value y) {
    Value remainder = Math(b, x).remainder(x, y);
    Value nearly =
        op<SubFOp>(op<DivFOp>(op<SubFOp>(x, remainder), y),
                   select(overshoots(remainder, y), real(1), real(0)));
    Value below = op<LLVM::FFloorOp>(nearly);
    Value whole =
        select(test(FloatTest::OGT, op<SubFOp>(nearly, below), real(0.5F)),
               op<AddFOp>(below, real(1)), below);
    Value exact = op<DivFOp>(x, y);
    return select(test(FloatTest::OEQ, y, real(0)), exact,
                  op<LLVM::CopySignOp>(whole, exact));
  }
};

class IntegerFunctions : LaneOps {
public:
  IntegerFunctions(VectorBuilder &builder, Value like, bool isUnsigned)
      : LaneOps(builder, like),
        bits(getElementTypeOrSelf(like).getIntOrFloatBitWidth()),
        isSigned(!isUnsigned && bits > 1), zero(number(0, like)),
        one(number(1, like)) {}

  Value apply(Function function, Value x, Value y) {
    using enum Function;
    switch (function) {
      // clang-format off
    case Add: return op<AddIOp>(x, y);
    case Sub: return op<SubIOp>(x, y);
    case Mul: return op<MulIOp>(x, y);
    case FloorDiv: return floorDivide(x, y);
    case Mod: return select(equal(y, 0), zero, op<SubIOp>(x, op<MulIOp>(floorDivide(x, y), y)));
    case Pow: return power(x, y);
    case Min: return select(less(x, y), x, y);
    case Max: return select(less(x, y), y, x);
    case Neg: return op<SubIOp>(zero, x);
    case Abs: return select(less(x, zero), op<SubIOp>(zero, x), x);
    case And: return op<AndIOp>(x, y);
    case Or: return op<OrIOp>(x, y);
    case Xor: return op<XOrIOp>(x, y);
    case Shl: return shift<ShLIOp>(x, y);
    case Shr: return isSigned ? op<ShRSIOp>(x, op<MinUIOp>(y, bits - 1)) : shift<ShRUIOp>(x, y);
    case Eq: return test(IntTest::eq, x, y);
    case Ne: return test(IntTest::ne, x, y);
    case Lt: return less(x, y);
    case Le: return test(isSigned ? IntTest::sle : IntTest::ule, x, y);
    default: return {};
      // clang-format on
    }
  }

  Value toFloat(Value x, Type type) {
    return isSigned ? cast<SIToFPOp>(type, x) : cast<UIToFPOp>(type, x);
  }

private:
  Value less(Value x, Value y) {
    return test(isSigned ? IntTest::slt : IntTest::ult, x, y);
  }
  Value equal(Value x, int64_t n) { return test(IntTest::eq, x, number(n, x)); }

  template <typename Op>
  Value shift(Value x, Value count) {
    return select(test(IntTest::ult, count, number(bits, count)),
                  op<Op>(x, count), zero);
  }

  /// Never divides by 0 or -1, either of which can trap.
  Value floorDivide(Value x, Value y) {
    if (!isSigned)
      return select(equal(y, 0), zero, op<DivUIOp>(x, op<MaxUIOp>(y, 1)));
    Value isTrivial = op<OrIOp>(equal(y, 0), equal(y, -1));
    Value divisor = select(isTrivial, one, y);
    Value quotient = op<DivSIOp>(x, divisor);
    Value roundedUp =
        op<AndIOp>(test(IntTest::ne, op<MulIOp>(quotient, divisor), x),
                   less(op<XOrIOp>(x, divisor), zero));
    return select(isTrivial, op<MulIOp>(x, y),
                  select(roundedUp, op<SubIOp>(quotient, 1), quotient));
  }

  Value power(Value x, Value exponent) {
    Value result = one;
    for (int64_t bit = bits; bit-- > 0;) {
      result = op<MulIOp>(result, result);
      result = select(equal(op<AndIOp>(op<ShRUIOp>(exponent, bit), 1), 0),
                      result, op<MulIOp>(result, x));
    }
    Value isUnit = op<OrIOp>(equal(x, 1), equal(x, -1));
    return select(less(exponent, zero), select(isUnit, result, zero), result);
  }

  int64_t bits;
  bool isSigned;
  Value zero, one;
};

} // namespace

Value applyFunction(VectorBuilder &builder, Function function, bool isUnsigned,
                    ArrayRef<Value> operands) {
  if (function == Function::Select)
    return SelectOp::create(builder, operands[0], operands[1], operands[2]);
  Value x = operands.front();
  Value result =
      isa<FloatType>(getElementTypeOrSelf(x))
          ? FloatFunctions(builder, x).apply(function, x, operands.back())
          : IntegerFunctions(builder, x, isUnsigned)
                .apply(function, x, operands.back());
  ensure(result != nullptr, "each function in the table has its vector code");
  return result;
}

static Value convert(VectorBuilder &builder, Value value, Type from, Type to,
                     bool isUnsigned) {
  auto withSign = [&](Type type) -> Type {
    return isUnsigned
               ? builder.getIntegerType(type.getIntOrFloatBitWidth(), false)
               : type;
  };
  if (to.isInteger())
    return from.isInteger()
               ? convertInteger(builder, value, withSign(from), to)
               : FloatFunctions(builder, value).toInteger(value, withSign(to));
  if (from.isInteger())
    value = IntegerFunctions(builder, value, isUnsigned)
                .toFloat(value, to.isF64() ? to : builder.getF32Type());
  return fromStorage(builder, toStorage(builder, value, to), to);
}

Value applyOp(VectorBuilder &builder, Operation *op, ArrayRef<Value> operands) {
  auto apply = dyn_cast<tile::ApplyOp>(op);
  Function function = apply ? apply.getFunction() : Function::Convert;
  bool isUnsigned = apply && apply.getIsUnsigned();
  Type from = op->getOperand(0).getType();
  Type to = op->getResult(0).getType();
  if (function == Function::Convert)
    return convert(builder, operands.front(), from, to, isUnsigned);
  if (function == Function::Exp && apply.getFlushes() && !to.isF64())
    return Math(builder, operands.front()).flushingExp(operands.front());
  if (function != Function::Bitcast)
    return applyFunction(builder, function, isUnsigned, operands);
  Value bits = toStorage(builder, operands.front(), from);
  return fromStorage(builder,
                     builder.createOrFold<BitcastOp>(
                         withWidth(storageType(to), widthOf(bits)), bits),
                     to);
}

} // namespace fractile
