//===- Elementwise.h - Evaluates maps on vectors ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_ELEMENTWISE_H
#define FRACTILE_COMPILER_CPU_ELEMENTWISE_H

#include "compiler/cpu/VectorBuilder.h"

namespace fractile {

/// The bits that `move` stores, `width` lanes at a time, given the stored bits
/// of each leaf of its source. The source has no matmul.
mlir::Value
evaluateMove(VectorBuilder &builder, tile::MoveOp move, int64_t width,
             llvm::function_ref<mlir::Value(mlir::Value leaf)> bitsOf);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_ELEMENTWISE_H
