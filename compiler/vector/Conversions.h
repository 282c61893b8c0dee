//===- Conversions.h - Elements in memory and in registers ------*- C++ -*-===//
//
// Memory holds narrow floats as integers and booleans as `i8`; registers hold
// them as `f32` and `i1`. LLVM would turn many half conversions into library
// calls, so those are spelled out in integer ops. All of this takes scalars and
// vectors.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_VECTOR_CONVERSIONS_H
#define FRACTILE_COMPILER_VECTOR_CONVERSIONS_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

mlir::Type storageType(mlir::Type element);

mlir::Value fromStorage(VectorBuilder &builder, mlir::Value bits,
                        mlir::Type element);

/// Rounds floats to nearest even.
mlir::Value toStorage(VectorBuilder &builder, mlir::Value value,
                      mlir::Type element);

/// Converts an integer as `tile.move` does.
mlir::Value convertInteger(VectorBuilder &builder, mlir::Value value,
                           mlir::Type from, mlir::Type to);

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_CONVERSIONS_H
