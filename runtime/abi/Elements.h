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

inline uint16_t narrowF16(float value) {
  float size = std::abs(value);
  uint32_t magnitude = std::isnan(value) ? 0x7e00 : 0x7c00;
  if (size < 0x1p-14F)
    magnitude = static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
  else if (size < 0x1p16F)
    magnitude = shiftToEven(std::bit_cast<uint32_t>(size) - (112U << 23), 13);
  return static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
}

inline uint16_t narrowBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>(std::isnan(value) ? bits >> 16 | 0x40
                                                 : shiftToEven(bits, 16));
}

inline float loadFloat(const std::byte *address, DType dtype) {
  if (dtype == DType::F32)
    return loadAs<float>(address);
  auto half = loadAs<uint16_t>(address);
  return dtype == DType::F16 ? widenF16(half) : widenBF16(half);
}

inline void storeFloat(std::byte *address, DType dtype, float value) {
  if (dtype == DType::F32)
    storeAs(address, value);
  else
    storeAs(address,
            dtype == DType::F16 ? narrowF16(value) : narrowBF16(value));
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
