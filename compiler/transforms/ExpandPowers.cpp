//===- ExpandPowers.cpp - Constant powers as multiplications --------------===//
//
// Guarantees that no `pow` has a small whole constant for its exponent. Floats
// are multiplied in 32 bits or more, and rounded to their own type once.
//
//   %y = tile.apply pow %x, %four   ->   %s = tile.apply mul %x, %x
//                                        %y = tile.apply mul %s, %s
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Collect.h"
#include "compiler/transforms/Passes.h"
#include "dialect/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_EXPANDPOWERS
#include "compiler/transforms/Passes.h.inc"

/// Each multiplication of floats rounds, so a higher power is left to `pow`.
constexpr double kMostMultiplied = 16;

static std::optional<int64_t> wholeExponentOf(ApplyOp power) {
  Value exponent = power.getInputs()[1];
  if (APInt number; matchPattern(exponent, m_ConstantInt(&number)))
    return number.isStrictlyPositive() ? std::optional(number.getSExtValue())
                                       : std::nullopt;
  FloatAttr real;
  double number =
      matchPattern(exponent, m_Constant(&real)) ? real.getValueAsDouble() : 0;
  if (number == 0 || std::abs(number) > kMostMultiplied ||
      number != std::trunc(number))
    return std::nullopt;
  return static_cast<int64_t>(number);
}

static void expandPower(ApplyOp power) {
  std::optional<int64_t> exponent = power.getFunction() == Function::Pow
                                        ? wholeExponentOf(power)
                                        : std::nullopt;
  if (!exponent)
    return;
  ImplicitLocOpBuilder builder(power.getLoc(), power);
  Type type =
      isNarrowFloat(power.getType()) ? builder.getF32Type() : power.getType();
  auto apply = [&](Function function, ValueRange inputs, Type result) -> Value {
    return ApplyOp::create(builder, result, function, power.getIsUnsigned(),
                           inputs);
  };
  auto convert = [&](Value value, Type to) {
    return value.getType() == to ? value : apply(Function::Convert, value, to);
  };
  Value base = convert(power.getInputs()[0], type);
  // The reciprocal comes first, so that a subnormal result is not lost to an
  // overflow.
  if (*exponent < 0)
    base = apply(
        Function::Div,
        {arith::ConstantOp::create(builder, builder.getOneAttr(type)), base},
        type);
  Value result = base;
  uint64_t bits = std::abs(*exponent);
  for (uint64_t bit = llvm::bit_floor(bits) / 2; bit > 0; bit /= 2) {
    result = apply(Function::Mul, {result, result}, type);
    if ((bits & bit) != 0)
      result = apply(Function::Mul, {result, base}, type);
  }
  power.replaceAllUsesWith(convert(result, power.getType()));
  power.erase();
}

namespace {
struct ExpandPowers : impl::ExpandPowersBase<ExpandPowers> {
  void runOnOperation() override {
    llvm::for_each(collect<ApplyOp>(getOperation()), expandPower);
  }
};
} // namespace

} // namespace fractile
