//===- DLPack.h - The parts of the DLPack ABI that we read ------*- C++ -*-===//
//
// Version 1 of https://dmlc.github.io/dlpack/. Distributions still ship a
// header that lacks the read-only flag and the exchange table.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_DLPACK_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_DLPACK_H

#include <array>
#include <cstdint>

namespace fractile::python::dlpack {

inline constexpr int32_t kCpu = 1;
inline constexpr uint64_t kReadOnly = 1;
inline constexpr uint64_t kIsCopy = 2;

enum class TypeCode : uint8_t {
  Int,
  UInt,
  Float,
  BFloat = 4,
  Bool = 6,
  E4M3 = 10,
  E5M2 = 12
};

struct Tensor {
  void *data;
  int32_t deviceType;
  int32_t deviceId;
  int32_t rank;
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
  const int64_t *shape;
  /// In elements; null for row-major.
  const int64_t *strides;
  uint64_t byteOffset;
};

/// What a capsule named "dltensor_versioned" holds. One named "dltensor" starts
/// with the tensor.
struct VersionedTensor {
  uint32_t major;
  uint32_t minor;
  void *manager;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  Tensor tensor;
};

/// The table in a type's `__dlpack_c_exchange_api__`.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const void *olderTable;
  std::array<void (*)(), 3> owningFunctions;
  /// Describes a Python object without owning it; 0 on success.
  int (*describe)(void *object, Tensor *tensor);
};

} // namespace fractile::python::dlpack

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_DLPACK_H
