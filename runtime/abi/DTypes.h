//===- DTypes.h - What is known of each element type ------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_ABI_DTYPES_H
#define FRACTILE_RUNTIME_ABI_DTYPES_H

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fractile::runtime {

enum class DType : int32_t {
#define FRACTILE_DTYPE(Id, code, ...) Id = (code),
#include "runtime/abi/DTypes.def"
};

/// With a width, it names one dtype.
enum class NumberKind : uint8_t {
  Float,
  BFloat,
  FiniteFloat,
  Signed,
  Unsigned,
  Bool
};

struct DTypeInfo {
  DType dtype;
  std::string_view publicName;
  std::string_view name;
  std::string_view irName;
  NumberKind kind;
  int64_t bits;

  constexpr int64_t bytes() const { return (bits + 7) / 8; }
};

inline constexpr std::array kDTypes{
#define FRACTILE_DTYPE(Id, code, Public, name, irName, Kind, bits)             \
  DTypeInfo{DType::Id, #Public, name, irName, NumberKind::Kind, bits},
#include "runtime/abi/DTypes.def"
};

static_assert(std::ranges::all_of(kDTypes,
                                  [](const DTypeInfo &row) {
                                    return &row - kDTypes.data() ==
                                           static_cast<int32_t>(row.dtype);
                                  }),
              "each row has the next code");

constexpr const DTypeInfo &infoOf(DType dtype) {
  return kDTypes[static_cast<size_t>(dtype)];
}

constexpr int64_t byteSize(DType dtype) { return infoOf(dtype).bytes(); }

/// NumPy's name for the dtype.
constexpr std::string_view nameOf(DType dtype) { return infoOf(dtype).name; }

constexpr bool isFloat(DType dtype) {
  NumberKind kind = infoOf(dtype).kind;
  return kind == NumberKind::Float || kind == NumberKind::BFloat ||
         kind == NumberKind::FiniteFloat;
}

constexpr bool isSignedInteger(DType dtype) {
  return infoOf(dtype).kind == NumberKind::Signed;
}

constexpr std::optional<DType> findDType(NumberKind kind, int64_t bits) {
  for (const DTypeInfo &row : kDTypes)
    if (row.kind == kind && row.bits == bits)
      return row.dtype;
  return std::nullopt;
}

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_ABI_DTYPES_H
