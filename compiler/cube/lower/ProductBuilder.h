//===- ProductBuilder.h - The steps of a cube matmul ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_PRODUCTBUILDER_H
#define FRACTILE_COMPILER_CUBE_LOWER_PRODUCTBUILDER_H

#include "compiler/cube/lower/CoreBuilder.h"
#include "compiler/cube/lower/Epilogue.h"

namespace fractile {

using Block2D = std::array<Span, 2>;

/// What every program of the cube cores is made of.
class ProductBuilder : public CoreBuilder {
protected:
  ProductBuilder(tile::StatementOp statement, const Epilogue &epilogue);

  /// Builds the load of part of an operand into L0, and gives the buffer.
  using Loader = std::function<mlir::Value(const Block2D &)>;

  /// Brings a block of an operand into L1, unless it is there or bypasses that.
  Loader stage(Access block, cube::Space l0);

  /// As `forEachItem`, for a grid whose last two axes are tiles of the result.
  void forEachProduct(const Forms &counts,
                      llvm::function_ref<void(const Forms &)> body);

  /// Adds a product of these sizes to the task's estimate.
  void weighProduct(const LinearForm &rows, const LinearForm &depth,
                    const LinearForm &columns);

  /// As `forEachBlock`, but with one empty block if the size is 0.
  void forEachStep(const LinearForm &size, int64_t step,
                   llvm::function_ref<void(const Span &)> body);

  /// Builds `body` for each L0 tile of an L1 tile of the result.
  void forEachTile(const LinearForm &rows, const LinearForm &columns,
                   llvm::function_ref<void(const Block2D &)> body);

  /// One step of K in L1, for an L1 tile that starts at column `left` of the
  /// result. `earlier` is 0 for a step that sets the sums.
  struct Step {
    Loader lhs, rhs;
    LinearForm depth, earlier, left;
  };

  /// Adds it to the sums of one L0 tile, which are at `origin` in `sums`.
  void multiplyTile(const Step &step, const Block2D &tile, mlir::Value sums,
                    const Forms &origin);

  /// Stores sums, from row `top` on, in `columns` of the rows that `toRows`
  /// leaves of a tile of the epilogue.
  void store(mlir::Value sums, llvm::function_ref<void(Access &)> toRows,
             const Span &columns, const LinearForm &top = 0);

  tile::StatementOp statement;
  Epilogue epilogue;
  tile::MatmulOp matmul;
  cube::PlanAttr plan;
  /// The sizes in L0 and in L1.
  llvm::ArrayRef<int64_t> m, k, n;
  mlir::Type sumType;

private:
  /// Copies some columns of a tile whose rows are alike into `table`.
  void loadRow(mlir::Value tile, const Span &columns, mlir::Value table);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_PRODUCTBUILDER_H
