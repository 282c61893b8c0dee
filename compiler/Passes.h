//===- Passes.h - Creates and registers the passes --------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_PASSES_H
#define FRACTILE_COMPILER_PASSES_H

#include "dialect/cube/Cube.h"
#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace fractile {

#define GEN_PASS_DECL
#include "compiler/Passes.h.inc"

/// From `tile-verify-kernel` to `tile-insert-checks`: a product or a sum of
/// indices that is taken to be in range, and has yet to be checked.
inline constexpr llvm::StringLiteral kMayOverflowAttr = "tile.may_overflow";

/// The ops of one kind under `root`, inner ones first. A pass can rewrite them
/// one by one without disturbing a walk.
template <typename Op>
llvm::SmallVector<Op> collect(mlir::Operation *root) {
  llvm::SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

} // namespace fractile

#endif // FRACTILE_COMPILER_PASSES_H
