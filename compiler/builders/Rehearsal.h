//===- Rehearsal.h - Runs through some loops ahead of time ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_REHEARSAL_H
#define FRACTILE_COMPILER_BUILDERS_REHEARSAL_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace fractile {

/// Copies the index arithmetic and control flow in a scope, as far as they need
/// no data that the scope writes. What the copy does not need is left for
/// `tile-simplify`.
class Rehearsal {
public:
  /// Called for each op that the rehearsal reaches. If it gives true, it has
  /// dealt with the op, and may have erased it.
  using Visitor = llvm::function_ref<bool(mlir::Operation *)>;

  /// Builds before `place`.
  Rehearsal(mlir::Operation *scope, mlir::Operation *place);

  void add(mlir::Operation *op, Visitor visit);

  /// Whether the copy has all of these.
  bool has(mlir::ValueRange values) const;

  /// Copies an op without regions, if it can.
  mlir::Operation *copy(mlir::Operation *op);

  mlir::OpBuilder builder;
  mlir::IRMapping copies;

private:
  mlir::Operation *scope;
  llvm::DenseSet<mlir::Value> written;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_REHEARSAL_H
