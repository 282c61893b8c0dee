//===- Conversions.cpp - Elements in memory and in registers --------------===//

#include "compiler/vector/Conversions.h"

#include "compiler/vector/LaneOps.h"

using namespace mlir;
using namespace mlir::arith;

namespace fractile {
namespace {

/// Conversions of half floats on the bits of 32-bit lanes.
class HalfCodec : LaneOps {
public:
  using LaneOps::LaneOps;

  Value widenBF16(Value half) { return asFloat(op<ShLIOp>(extend(half), 16)); }

  Value narrowBF16(Value value) {
    Value bits = asBits(value);
    Value quiet = op<OrIOp>(op<ShRUIOp>(bits, 16), 0x40);
    return truncate(select(isNaN(value), quiet, shiftToEven(bits, 16)));
  }

  Value widenF16(Value half) {
    if (b.isa.convertsHalves)
      return cast<ExtFOp>(b.getF32Type(),
                          cast<BitcastOp>(b.getF16Type(), half));
    Value bits = extend(half);
    Value magnitude = op<AndIOp>(bits, 0x7fff);
    Value shifted = op<ShLIOp>(magnitude, 13);
    Value normal = op<AddIOp>(shifted, kRebias);
    Value special = op<AddIOp>(shifted, 2 * kRebias);
    Value subnormal = asBits(MulFOp::create(
        b, cast<SIToFPOp>(b.getF32Type(), magnitude), real(0x1p-24F)));
    Value result = below(magnitude, 0x0400, subnormal,
                         below(magnitude, 0x7c00, normal, special));
    Value sign = op<ShLIOp>(op<AndIOp>(bits, 0x8000), 16);
    return asFloat(OrIOp::create(b, result, sign));
  }

  Value narrowF16(Value value) {
    if (b.isa.convertsHalves)
      return cast<BitcastOp>(b.getI16Type(),
                             cast<TruncFOp>(b.getF16Type(), value));
    Value bits = asBits(value);
    Value magnitude = op<AndIOp>(bits, 0x7fffffff);
    Value normal = shiftToEven(op<SubIOp>(magnitude, kRebias), 13);
    // A float near 0.5 has steps of 2^-24, so the addition does the rounding.
    Value subnormal = op<SubIOp>(
        asBits(AddFOp::create(b, asFloat(magnitude), real(0.5F))), 0x3f000000);
    Value special = below(magnitude, 0x7f800001, number(0x7c00, bits),
                          number(0x7e00, bits));
    Value result = below(magnitude, 0x38800000, subnormal,
                         below(magnitude, 0x47800000, normal, special));
    Value sign = op<AndIOp>(op<ShRUIOp>(bits, 16), 0x8000);
    return truncate(OrIOp::create(b, result, sign));
  }

private:
  /// The difference of the two exponent biases, in place in an fp32.
  static constexpr int32_t kRebias = (127 - 15) << 23;

  Value extend(Value half) { return cast<ExtUIOp>(b.getI32Type(), half); }
  Value truncate(Value bits) { return cast<TruncIOp>(b.getI16Type(), bits); }

  Value below(Value value, int32_t limit, Value then, Value otherwise) {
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
  if (element.isF32())
    return element;
  return IntegerType::get(element.getContext(),
                          std::max(element.getIntOrFloatBitWidth(), 8U));
}

Value fromStorage(VectorBuilder &builder, Value bits, Type element) {
  if (element.isF16())
    return HalfCodec(builder, bits).widenF16(bits);
  if (element.isBF16())
    return HalfCodec(builder, bits).widenBF16(bits);
  return convertInteger(builder, bits, storageType(element), element);
}

Value toStorage(VectorBuilder &builder, Value value, Type element) {
  if (element.isF16())
    return HalfCodec(builder, value).narrowF16(value);
  if (element.isBF16())
    return HalfCodec(builder, value).narrowBF16(value);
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
