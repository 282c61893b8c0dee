//===- VectorSteps.h - A tree of maps as vector instructions ----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_VECTORSTEPS_H
#define FRACTILE_COMPILER_CUBE_LOWER_VECTORSTEPS_H

#include "compiler/analysis/Statement.h"

namespace fractile {

/// The instructions that evaluate a tree of maps on one tile in UB, and the
/// buffers that they need. Loads come first.
class VectorSteps {
public:
  /// One of a leaf, a constant, a scalar op, or else a conversion as by a move.
  struct Step {
    mlir::Type type;
    mlir::Value leaf = {};
    mlir::TypedAttr constant = {};
    tile::ApplyOp apply = {};
    /// The numbers of earlier steps.
    llvm::SmallVector<size_t, 3> inputs = {};
    size_t buffer = 0;
  };

  VectorSteps(mlir::Value tile, mlir::Type resultType);

  /// The last one gives the result.
  llvm::ArrayRef<Step> steps() const { return all; }

  /// The element type of each buffer.
  llvm::ArrayRef<mlir::Type> buffers() const { return types; }

private:
  size_t add(Step step);
  size_t stepOf(mlir::Value value);
  size_t convert(size_t step, mlir::Type type);
  void assignBuffers();

  llvm::SmallVector<Step> all;
  llvm::SmallVector<mlir::Type> types;
  llvm::DenseMap<mlir::Value, size_t> known;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_VECTORSTEPS_H
