//===- PhaseBuilder.h - Spreads a statement over the cores ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_PHASEBUILDER_H
#define FRACTILE_COMPILER_CUBE_LOWER_PHASEBUILDER_H

#include "compiler/builders/StatementBuilder.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/plan/SharedLoops.h"

namespace fractile {

/// Puts a statement and the loops shared with it into a new phase, and builds
/// in the statement's place.
class PhaseBuilder : public StatementBuilder {
public:
  PhaseBuilder(tile::StatementOp statement, cube::Unit unit);

  cube::PhaseOp phase;

  /// The `number`th point of a grid, in row-major order.
  Forms pointAt(LinearForm number, const Forms &counts);

  /// Deals the points of a grid to the cores in turn, and builds `body` for
  /// this core's.
  void forEachItem(const Forms &counts,
                   llvm::function_ref<void(const Forms &point)> body);

  /// Room for `rows` x `columns`, rounded up to whole fractals.
  mlir::Value buffer(cube::Space space, int64_t rows, int64_t columns,
                     mlir::Type elementType);

  /// `window` is empty for a source in GM.
  void copy(mlir::Value source, llvm::ArrayRef<LinearForm> window,
            mlir::Value dest, bool transpose = false);

  llvm::SmallVector<mlir::Value> values(llvm::ArrayRef<LinearForm> forms);

private:
  LinearForm remainder(const LinearForm &a, const LinearForm &b);

  int64_t cores;
  llvm::SmallVector<tile::LoopOp> loops;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_PHASEBUILDER_H
