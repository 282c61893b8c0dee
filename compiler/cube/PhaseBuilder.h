//===- PhaseBuilder.h - Spreads a statement over the cores ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PHASEBUILDER_H
#define FRACTILE_COMPILER_CUBE_PHASEBUILDER_H

#include "compiler/cube/CubeTarget.h"
#include "compiler/support/TileBuilder.h"

namespace fractile {

/// The parallel loops, innermost first, that do nothing but `statement`. The
/// cores share their iterations along with the statement's own tiles.
llvm::SmallVector<tile::LoopOp> loopsSharedWith(tile::MoveOp statement);

/// An estimate of the iterations of those loops.
int64_t repeatsOf(tile::MoveOp statement);

/// Puts a statement and the loops shared with it into a new phase, and builds
/// in the statement's place.
class PhaseBuilder : public TileBuilder {
public:
  PhaseBuilder(tile::MoveOp statement, cube::Unit unit);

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

#endif // FRACTILE_COMPILER_CUBE_PHASEBUILDER_H
