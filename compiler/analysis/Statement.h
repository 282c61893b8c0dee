//===- Statement.h - The tree of tiles in a statement -----------*- C++ -*-===//
//
// After `tile-fuse`, each computed tile is inside a `tile.statement`, and is
// never stored. The statement's move is the root of a tree whose leaves are
// memory, and whose branches may share a node.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_ANALYSIS_STATEMENT_H
#define FRACTILE_COMPILER_ANALYSIS_STATEMENT_H

#include "compiler/analysis/Access.h"

namespace fractile {

using tile::Axes;
using tile::kContracted;

bool isComputed(mlir::Value tile);

/// The axes of the tile at the root of a tree.
Axes ownAxes(mlir::Value tile);

/// The tiles that the computed `op` reads, given the axes of its result.
llvm::SmallVector<std::pair<mlir::Value, Axes>, 2> inputsOf(mlir::Operation *op,
                                                            const Axes &axes);

struct Node {
  mlir::Value tile;
  /// For each axis, that of the root which it runs along.
  Axes axes;

  bool isContracted() const { return llvm::is_contained(axes, kContracted); }
};

/// Each tile in the tree of `tile`, after those that it reads.
llvm::SmallVector<Node, 4> nodesOf(mlir::Value tile);

/// The memory that evaluating `tile` reads.
llvm::SmallVector<Node, 4> leavesOf(mlir::Value tile);

/// The memory that a statement writes, and then what it reads.
llvm::SmallVector<Node, 4> memoryOf(tile::StatementOp statement);

/// Whether a leaf in the tree of `tile` is one that a `tile.pick` reads.
bool isTableOf(mlir::Value leaf, mlir::Value tile);

/// Whether any is.
bool picks(mlir::Value tile);

/// Whether `tile`, or any memory that it is computed from, is unfolded.
bool readsUnfolded(mlir::Value tile);

/// The vector instructions that one element of a map takes, roughly.
int64_t costOf(tile::MapOp map);

/// The same for all the maps in the tree of `tile`.
int64_t costOfMaps(mlir::Value tile);

/// Whether it has one input, which it converts and does nothing else with.
bool onlyConverts(tile::MapOp map);

/// The type that its sums are kept in, before any rounding or widening.
mlir::Type sumTypeOf(tile::MatmulOp matmul);

/// The greatest K at which a product of these integers always fits 32 bits.
int64_t safeDepthOf(tile::MatmulOp matmul);

/// Whether it takes integers, and its K may be greater than that.
bool mayOverflow(tile::MatmulOp matmul);

/// The matmul in the tree of `tile`, if there is one.
tile::MatmulOp matmulOf(mlir::Value tile);

/// Follows a tile or a scalar through the edges of maps, to the scalar op, leaf
/// or matmul that gives it.
mlir::Value originOf(mlir::Value value);

/// The same, past conversions to `type` from its own kind, floats or integers.
mlir::Value unconverted(mlir::Value value, mlir::Type type);

/// The matmul of a statement `d = d + a @ b`, if `d` has the type of its sums.
tile::MatmulOp addedProductOf(tile::StatementOp statement);

/// Whether it sets its destination to zero, and reads nothing.
bool clears(tile::StatementOp statement);

/// Erases `op` and the tiles that were computed only for it.
void eraseWithTree(mlir::Operation *op);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_STATEMENT_H
