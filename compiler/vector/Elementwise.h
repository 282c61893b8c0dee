//===- Elementwise.h - Evaluates maps on vectors ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_ELEMENTWISE_H
#define FRACTILE_COMPILER_VECTOR_ELEMENTWISE_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

/// Gives the stored bits of a leaf; of a table, those that the indices pick.
using LeafBits = llvm::function_ref<mlir::Value(
    mlir::Value leaf, llvm::ArrayRef<mlir::Value> picks)>;

/// The elements of a tree of maps in register form, `width` lanes at a time.
mlir::Value evaluate(VectorBuilder &builder, mlir::Value tile, int64_t width,
                     LeafBits bitsOf);

/// The bits that an elementwise statement stores.
mlir::Value evaluateMove(VectorBuilder &builder, tile::StatementOp statement,
                         int64_t width, LeafBits bitsOf);

/// A constant of a map's body in register form.
mlir::Value toRegisters(VectorBuilder &builder, mlir::TypedAttr scalar,
                        int64_t width);

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_ELEMENTWISE_H
