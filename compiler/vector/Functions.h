//===- Functions.h - The functions of tile.apply ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_FUNCTIONS_H
#define FRACTILE_COMPILER_VECTOR_FUNCTIONS_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

/// The result of `function`, for operands in register form (see Conversions.h).
/// It is one whose result's type follows from theirs: no conversion or bitcast.
mlir::Value applyFunction(VectorBuilder &builder, tile::Function function,
                          bool isUnsigned,
                          llvm::ArrayRef<mlir::Value> operands);

/// The result of any op that may be in a map's body, given its operands in
/// register form.
mlir::Value applyOp(VectorBuilder &builder, mlir::Operation *op,
                    llvm::ArrayRef<mlir::Value> operands);

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_FUNCTIONS_H
