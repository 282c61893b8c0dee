//===- Conversions.cpp - Elements in memory and in registers --------------===//

#include "compiler/vector/Conversions.h"

#include "compiler/vector/LaneOps.h"
#include "runtime/abi/Elements.h"

using namespace mlir;
using namespace mlir::arith;

namespace fractile {
namespace {
/// Conversions of narrow floats on the bits of 32-bit lanes.
class FloatCodec : LaneOps {
public:
  using LaneOps::LaneOps;

  Value widen(Value code, Type element) {
    if (element.isF16() && b.isa.convertsHalves)
      return cast<ExtFOp>(b.getF32Type(), cast<BitcastOp>(element, code));
    Value bits = cast<ExtUIOp>(b.getI32Type(), code);
    if (element.isBF16())
      return asFloat(op<ShLIOp>(bits, 16));
    runtime::SmallFloat format = runtime::smallFloatOf(tile::toDType(element));
    Value magnitude = op<AndIOp>(bits, format.sign() - 1);
    Value shifted = op<ShLIOp>(magnitude, 23 - format.mantissa);
    Value subnormal = asBits(MulFOp::create(
        b, cast<SIToFPOp>(b.getF32Type(), magnitude), real(format.unit())));
    Value result = below(magnitude, 1 << format.mantissa, subnormal,
                         below(magnitude, format.special,
                               op<AddIOp>(shifted, format.rebias()),
                               op<OrIOp>(shifted, 0x7f800000)));
    Value sign = op<ShLIOp>(op<AndIOp>(bits, format.sign()), 32 - format.bits);
    return asFloat(OrIOp::create(b, result, sign));
  }

  Value narrow(Value value, Type element) {
    Type stored = storageType(element);
    if (element.isF16() && b.isa.convertsHalves)
      return cast<BitcastOp>(stored, cast<TruncFOp>(element, value));
    Value bits = asBits(value);
    if (element.isBF16())
      return cast<TruncIOp>(
          stored, select(isNaN(value), op<OrIOp>(op<ShRUIOp>(bits, 16), 0x40),
                         shiftToEven(bits, 16)));
    runtime::SmallFloat format = runtime::smallFloatOf(tile::toDType(element));
    Value magnitude = op<AndIOp>(bits, 0x7fffffff);
    Value normal =
        op<MinSIOp>(shiftToEven(op<SubIOp>(magnitude, format.rebias()),
                                23 - format.mantissa),
                    format.special);
    // This float has the steps of a subnormal, so the addition does the
    // rounding.
    float shifter = format.unit() * 0x1p23F;
    Value subnormal =
        op<SubIOp>(asBits(AddFOp::create(b, asFloat(magnitude), real(shifter))),
                   std::bit_cast<int32_t>(shifter));
    Value result =
        below(magnitude, format.rebias() + (1 << 23), subnormal,
              below(magnitude, 0x7f800001, normal, number(format.nan, bits)));
    Value sign = op<AndIOp>(op<ShRUIOp>(bits, 32 - format.bits), format.sign());
    return cast<TruncIOp>(stored, OrIOp::create(b, result, sign));
  }

  /// An `f32` from which a narrower float rounds as it would from the `f64`.
  /// The bits that do not fit are kept in the last one that does.
  Value roundToOdd(Value value) {
    constexpr int64_t lost = (1 << 29) - 1;
    Value bits = asBits(value);
    Value sticky = op<OrIOp>(bits, op<AddIOp>(op<AndIOp>(bits, lost), lost));
    return cast<TruncFOp>(b.getF32Type(), asFloat(op<AndIOp>(sticky, ~lost)));
  }

private:
  Value below(Value value, int64_t limit, Value then, Value otherwise) {
    return select(test(IntTest::slt, value, number(limit, value)), then,
                  otherwise);
  }

  /// Shifts right, rounding to nearest with ties to even.
  Value shiftToEven(Value bits, int32_t shift) {
    Value odd = op<AndIOp>(op<ShRUIOp>(bits, shift), 1);
    Value biased = op<AddIOp>(bits, (1 << (shift - 1)) - 1);
    return op<ShRUIOp>(AddIOp::create(b, biased, odd), shift);
  }
};
} // namespace

Type storageType(Type element) {
  if (isa<Float32Type, Float64Type>(element))
    return element;
  return IntegerType::get(element.getContext(),
                          std::max(element.getIntOrFloatBitWidth(), 8U));
}

Value fromStorage(VectorBuilder &builder, Value bits, Type element) {
  if (tile::isNarrowFloat(element))
    return FloatCodec(builder, bits).widen(bits, element);
  return convertInteger(builder, bits, storageType(element), element);
}

Value toStorage(VectorBuilder &builder, Value value, Type element) {
  Type own = getElementTypeOrSelf(value);
  if (tile::isNarrowFloat(element)) {
    if (own.isF64())
      value = FloatCodec(builder, value).roundToOdd(value);
    return FloatCodec(builder, value).narrow(value, element);
  }
  if (Type type = withWidth(element, widthOf(value));
      isa<FloatType>(element) && own != element)
    return own.isF64() ? Value(TruncFOp::create(builder, type, value))
                       : ExtFOp::create(builder, type, value);
  return convertInteger(builder, value, element, storageType(element));
}

Value convertInteger(VectorBuilder &builder, Value value, Type from, Type to) {
  unsigned fromBits = from.getIntOrFloatBitWidth();
  unsigned toBits = to.getIntOrFloatBitWidth();
  if (isa<FloatType>(from) || fromBits == toBits)
    return value;
  if (toBits == 1)
    return CmpIOp::create(
        builder, CmpIPredicate::ne, value,
        builder.constant(builder.getZeroAttr(value.getType())));
  Type type = withWidth(tile::getSignless(to), widthOf(value));
  if (toBits < fromBits)
    return TruncIOp::create(builder, type, value);
  if (fromBits == 1 || from.isUnsignedInteger())
    return ExtUIOp::create(builder, type, value);
  return ExtSIOp::create(builder, type, value);
}

} // namespace fractile
