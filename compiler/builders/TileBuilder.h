//===- TileBuilder.h - Builds views and trees of tiles ----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_TILEBUILDER_H
#define FRACTILE_COMPILER_BUILDERS_TILEBUILDER_H

#include "compiler/analysis/Statement.h"
#include "compiler/builders/IndexBuilder.h"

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

/// Its moves are bare, as they are before `tile-fuse`; see StatementBuilder.h.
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

  mlir::Value zeros(const Forms &sizes, mlir::Type elementType);

  /// `like` is the move that it stands in for, whose tiling it keeps.
  tile::MoveOp move(mlir::Value source, mlir::Value dest,
                    tile::MoveOp like = {});
  /// Moves a computed tile into a new buffer, which takes over its uses.
  tile::MoveOp store(mlir::Value tile);
  /// Moves a tile into a new row-major buffer.
  mlir::Value copyOf(mlir::Value tile, tile::MoveOp like = {});
  void fillWithZero(const Access &dest);

  /// Copies the tree of `tile`.
  mlir::Value rebuild(mlir::Value tile, const Reindexing &how);

  /// The part of a tree that `spans` selects, one for each axis. `product` then
  /// stands for that part of its matmul.
  mlir::Value slice(mlir::Value tile, llvm::ArrayRef<Span> spans,
                    mlir::Value product = {});

  /// A tile's type, and the values of its `?` sizes.
  std::pair<tile::TileType, llvm::SmallVector<mlir::Value>>
  typeAndSizes(const Forms &sizes, mlir::Type elementType);

private:
  mlir::Value copyTree(mlir::Value tile, const Axes &axes,
                       const Reindexing &how,
                       llvm::DenseMap<mlir::Value, mlir::Value> &copies);
  mlir::Value recreate(mlir::Operation *op,
                       llvm::SmallVector<mlir::Value> inputs, const Axes &axes,
                       const Reindexing &how);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_TILEBUILDER_H
