//===- TileBuilder.h - Builds views and statements --------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_SUPPORT_TILEBUILDER_H
#define FRACTILE_COMPILER_SUPPORT_TILEBUILDER_H

#include "compiler/analysis/Statement.h"
#include "compiler/support/IndexBuilder.h"

namespace fractile {

/// How to copy a tree of computed tiles.
struct Reindexing {
  /// Changes each leaf, and the shape of each map, in the same way.
  llvm::function_ref<void(Access &, const Axes &)> edit;
  /// The edit swaps the last two axes, so the matmul's operands swap too.
  bool transposes = false;
  /// Stands for the matmul, if set.
  mlir::Value product = {};
};

class TileBuilder : public IndexBuilder {
public:
  using IndexBuilder::IndexBuilder;

  mlir::Value view(const Access &access);

  /// The view of `buffer` from its origin.
  mlir::Value corner(mlir::Value buffer, const Forms &sizes);

  /// A row-major local tile.
  tile::AllocOp alloc(const Forms &sizes, mlir::Type elementType);
  tile::AllocOp alloc(llvm::ArrayRef<int64_t> shape, mlir::Type elementType,
                      llvm::ArrayRef<tile::AxisLayout> layout);

  /// A map whose body is `compute`.
  mlir::Value map(mlir::ValueRange inputs, const Forms &sizes,
                  mlir::Type elementType,
                  llvm::function_ref<mlir::Value(mlir::ValueRange)> compute);

  /// A tile of floats, in a type no wider than its own.
  mlir::Value rounded(mlir::Value tile, mlir::Type elementType);

  /// A reduction like `like`, of another source along other axes.
  mlir::Value reduce(tile::ReduceOp like, mlir::Value source,
                     llvm::ArrayRef<int64_t> axes);

  /// `like` is the statement that it stands in for, whose tiling it keeps.
  tile::MoveOp move(mlir::Value source, mlir::Value dest,
                    tile::MoveOp like = {});
  /// Moves a computed tile into a new buffer, which takes over its uses.
  tile::MoveOp store(mlir::Value tile);
  /// Moves a tile into a new row-major buffer.
  mlir::Value copyOf(mlir::Value tile, tile::MoveOp like = {});
  mlir::Value zeros(const Forms &sizes, mlir::Type elementType);
  void fillWithZero(const Access &dest);

  /// Copies the tree of `tile`, or both sides of `move`.
  mlir::Value rebuild(mlir::Value tile, const Reindexing &how);
  tile::MoveOp rebuild(tile::MoveOp move, const Reindexing &how);

  /// Replaces a statement of two axes with its transpose.
  tile::MoveOp transpose(tile::MoveOp move);

  /// The part of a tree that `spans` selects, one for each axis. `product` then
  /// stands for that part of its matmul.
  mlir::Value slice(mlir::Value tile, llvm::ArrayRef<Span> spans,
                    mlir::Value product = {});

  /// The part of a statement that lies in `span` on one axis.
  tile::MoveOp slice(tile::MoveOp move, unsigned axis, const Span &span);

  /// A tile's type, and the values of its `?` sizes.
  std::pair<tile::TileType, llvm::SmallVector<mlir::Value>>
  typeAndSizes(const Forms &sizes, mlir::Type elementType);

private:
  mlir::Value rebuild(mlir::Value tile, const Axes &axes, const Reindexing &how,
                      llvm::DenseMap<mlir::Value, mlir::Value> &copies);
  mlir::Value recreate(mlir::Operation *op, llvm::ArrayRef<mlir::Value> inputs,
                       const Axes &axes, const Reindexing &how);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_SUPPORT_TILEBUILDER_H
