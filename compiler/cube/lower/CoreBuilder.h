//===- CoreBuilder.h - Builds one statement's part of a core's program ----===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_COREBUILDER_H
#define FRACTILE_COMPILER_CUBE_LOWER_COREBUILDER_H

#include "compiler/cube/tasks/Homes.h"

namespace fractile {

/// Builds in a statement's place.
class CoreBuilder : public NestBuilder {
public:
  CoreBuilder(tile::StatementOp statement, cube::Unit unit);

  /// Builds `body` for each point of a grid. In a task that is a loop;
  /// otherwise each point becomes a task. `band` is as for `openTask`.
  void forEachItem(const Forms &counts,
                   llvm::function_ref<void(const Forms &point)> body,
                   int64_t band = 1);

  /// Room for `rows` x `columns`, rounded up to whole fractals.
  mlir::Value buffer(cube::Space space, int64_t rows, int64_t columns,
                     mlir::Type elementType);

  /// A buffer from `corner` on.
  mlir::Value from(mlir::Value buffer, const std::array<LinearForm, 2> &corner,
                   mlir::IntegerAttr half = {});

  /// `window` is empty for a source in GM.
  void copy(mlir::Value source, llvm::ArrayRef<LinearForm> window,
            mlir::Value dest, bool transpose = false);

  /// Adds to the estimate by which the task is dealt.
  void weigh(const LinearForm &cycles);

  llvm::SmallVector<mlir::Value> values(llvm::ArrayRef<LinearForm> forms);

  const Chip &chip;
  const bool isAlone;

private:
  cube::Unit unit;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_COREBUILDER_H
