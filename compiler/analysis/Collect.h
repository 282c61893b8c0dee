//===- Collect.h - Lists ops for a pass to rewrite --------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_COLLECT_H
#define FRACTILE_COMPILER_ANALYSIS_COLLECT_H

#include "mlir/IR/Operation.h"

namespace fractile {

/// The ops of one kind under `root`, inner ones first. A pass can rewrite them
/// one by one without disturbing a walk.
template <typename Op>
llvm::SmallVector<Op> collect(mlir::Operation *root) {
  llvm::SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_COLLECT_H
