//===- StatementBuilder.h - Builds and rewrites statements ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_STATEMENTBUILDER_H
#define FRACTILE_COMPILER_BUILDERS_STATEMENTBUILDER_H

#include "compiler/builders/TileBuilder.h"

namespace fractile {

/// Puts a bare move, and the tree that it reads, into a statement.
tile::StatementOp enclose(tile::MoveOp move);

/// Restores a statement after its ops were given other operands: takes in the
/// computed tiles that it now reads, and drops those that it no longer does.
void repair(tile::StatementOp statement);

/// For the passes after `tile-fuse`. A tree is built outside any statement,
/// beside its views, and `assign` then takes it in.
class StatementBuilder : public TileBuilder {
public:
  using TileBuilder::rebuild;
  using TileBuilder::slice;
  using TileBuilder::TileBuilder;

  /// The statement `dest = source`. A tile that others use too is copied into
  /// it. `like` is the statement that it stands in for, whose tiling it keeps.
  tile::StatementOp assign(mlir::Value source, mlir::Value dest,
                           tile::StatementOp like = {});

  /// Gives a tile of a later statement a statement of its own, whose new buffer
  /// takes over its uses.
  tile::StatementOp store(mlir::Value tile);

  mlir::Value copyOf(mlir::Value tile, tile::StatementOp like = {});
  void fillWithZero(const Access &dest);

  /// Copies a statement.
  tile::StatementOp rebuild(tile::StatementOp statement, const Reindexing &how);

  /// Replaces a statement of two axes with its transpose.
  tile::StatementOp transpose(tile::StatementOp statement);

  /// The part of a statement that lies in `span` on one axis.
  tile::StatementOp slice(tile::StatementOp statement, unsigned axis,
                          const Span &span);

private:
  using TileBuilder::move;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_STATEMENTBUILDER_H
