//===- Elements.h - Converts single elements --------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_ABI_ELEMENTS_H
#define FRACTILE_RUNTIME_ABI_ELEMENTS_H

#include "runtime/abi/DTypes.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace fractile::runtime {

template <typename T>
T loadAs(const std::byte *address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <typename T>
void storeAs(std::byte *address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

/// Without branches, so that a loop over it vectorises.
inline float widenF16(uint16_t half) {
  uint32_t magnitude = half & 0x7fffU;
  uint32_t isSpecial = -static_cast<uint32_t>(magnitude >= 0x7c00);
  uint32_t isSubnormal = -static_cast<uint32_t>(magnitude < 0x0400);
  uint32_t normal =
      ((magnitude << 13) + (112U << 23)) | (isSpecial & 0x7f800000U);
  auto subnormal = std::bit_cast<uint32_t>(
      static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  return std::bit_cast<float>((subnormal & isSubnormal) |
                              (normal & ~isSubnormal) | (half & 0x8000U) << 16);
}

inline float widenBF16(uint16_t half) {
  return std::bit_cast<float>(static_cast<uint32_t>(half) << 16);
}

inline uint32_t shiftToEven(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/// A float with fewer exponents than fp32 has.
struct SmallFloat {
  int bits, mantissa, bias;
  /// The least code that is no finite number, which overflow gives, and that of
  /// NaN.
  uint32_t special, nan;

  constexpr uint32_t sign() const { return 1U << (bits - 1); }
  /// What takes its exponent to an fp32's, in place there.
  constexpr uint32_t rebias() const { return (127U - bias) << 23; }
  /// The least subnormal.
  constexpr float unit() const {
    return std::bit_cast<float>((128U - bias - mantissa) << 23);
  }

  float widen(uint32_t code) const {
    uint32_t magnitude = code & (sign() - 1);
    uint32_t shifted = magnitude << (23 - mantissa);
    float size =
        magnitude >> mantissa == 0
            ? static_cast<float>(magnitude) * unit()
            : std::bit_cast<float>(magnitude >= special ? shifted | 0x7f800000U
                                                        : shifted + rebias());
    return (code & sign()) != 0 ? -size : size;
  }

  uint32_t narrow(float value) const {
    float units = std::abs(value) / unit();
    uint32_t magnitude =
        std::isnan(value) ? nan
        : units < static_cast<float>(1 << mantissa)
            ? static_cast<uint32_t>(std::nearbyint(units))
            : std::min(shiftToEven(std::bit_cast<uint32_t>(std::abs(value)) -
                                       rebias(),
                                   23 - mantissa),
                       special);
    return magnitude | (std::signbit(value) ? sign() : 0);
  }
};

constexpr SmallFloat smallFloatOf(DType dtype) {
  if (dtype == DType::F16)
    return {16, 10, 15, 0x7c00, 0x7e00};
  return dtype == DType::E5M2 ? SmallFloat{8, 2, 15, 0x7c, 0x7e}
                              : SmallFloat{8, 3, 7, 0x7f, 0x7f};
}

inline uint16_t narrowF16(float value) {
  return static_cast<uint16_t>(smallFloatOf(DType::F16).narrow(value));
}

inline uint16_t narrowBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>(std::isnan(value) ? bits >> 16 | 0x40
                                                 : shiftToEven(bits, 16));
}

/// For any float but `F64`.
inline float loadFloat(const std::byte *address, DType dtype) {
  if (dtype == DType::F32)
    return loadAs<float>(address);
  if (byteSize(dtype) == 1)
    return smallFloatOf(dtype).widen(loadAs<uint8_t>(address));
  auto half = loadAs<uint16_t>(address);
  return dtype == DType::F16 ? widenF16(half) : widenBF16(half);
}

inline void storeFloat(std::byte *address, DType dtype, float value) {
  if (dtype == DType::F32)
    storeAs(address, value);
  else if (byteSize(dtype) == 1)
    storeAs(address, static_cast<uint8_t>(smallFloatOf(dtype).narrow(value)));
  else
    storeAs(address,
            dtype == DType::F16 ? narrowF16(value) : narrowBF16(value));
}

/// An fp32 from which a narrower float rounds as it would from `real` itself.
inline float roundToOdd(double real) {
  auto near = static_cast<float>(real);
  if (near == real || !std::isfinite(near) ||
      std::bit_cast<uint32_t>(near) % 2 != 0)
    return near;
  return std::nextafter(near, real > near ? INFINITY : -INFINITY);
}

inline double loadDouble(const std::byte *address, DType dtype) {
  return dtype == DType::F64 ? loadAs<double>(address)
                             : loadFloat(address, dtype);
}

inline void storeDouble(std::byte *address, DType dtype, double value) {
  if (dtype == DType::F64)
    storeAs(address, value);
  else
    storeFloat(address, dtype,
               dtype == DType::F32 ? static_cast<float>(value)
                                   : roundToOdd(value));
}

inline int64_t loadInteger(const std::byte *address, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, byteSize(dtype));
  if (dtype == DType::Bool)
    return bits != 0 ? 1 : 0;
  int64_t spare = isSignedInteger(dtype) ? 64 - 8 * byteSize(dtype) : 0;
  return static_cast<int64_t>(bits << spare) >> spare;
}

inline void storeInteger(std::byte *address, DType dtype, int64_t value) {
  if (dtype == DType::Bool)
    value = value != 0 ? 1 : 0;
  std::memcpy(address, &value, byteSize(dtype));
}

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_ABI_ELEMENTS_H
