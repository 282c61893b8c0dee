//===- DTypes.h - Element types in the runtime's terms ----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CODEGEN_DTYPES_H
#define FRACTILE_COMPILER_CODEGEN_DTYPES_H

#include "runtime/Abi.h"

#include "mlir/IR/Types.h"

namespace fractile {

inline runtime::DType toDType(mlir::Type type) {
  using runtime::DType;
  bool isUnsigned = type.isUnsignedInteger();
  switch (type.getIntOrFloatBitWidth()) {
  case 1:
    return DType::Bool;
  case 8:
    return isUnsigned ? DType::U8 : DType::I8;
  case 16:
    if (type.isInteger())
      return DType::I16;
    return type.isF16() ? DType::F16 : DType::BF16;
  case 32:
    if (type.isF32())
      return DType::F32;
    return isUnsigned ? DType::U32 : DType::I32;
  default:
    return isUnsigned ? DType::U64 : DType::I64;
  }
}

} // namespace fractile

#endif // FRACTILE_COMPILER_CODEGEN_DTYPES_H
