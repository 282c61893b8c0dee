//===- Statement.h - A move with the tiles computed for it ------*- C++ -*-===//
//
// After `tile-fuse`, a computed tile (a map, a matmul or a reduction) is never
// stored. It belongs to one move and is evaluated there: the move is the root
// of a tree whose leaves are memory, and whose branches may share a node. The
// tree has at most one matmul; the maps above it are its epilogue, and those
// below it produce its operands. Or it has one reduction, which the move takes
// directly.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_ANALYSIS_STATEMENT_H
#define FRACTILE_COMPILER_ANALYSIS_STATEMENT_H

#include "compiler/analysis/Access.h"

namespace fractile {

/// For each axis of a tile in a statement, the axis of the move that it runs
/// along, or `kContracted`.
using Axes = llvm::SmallVector<int, 4>;
inline constexpr int kContracted = -1;

bool isComputed(mlir::Value tile);

/// The axes of the tile at the root of a tree.
Axes ownAxes(mlir::Value tile);

/// The tiles that the computed `op` reads, given the axes of its result.
llvm::SmallVector<std::pair<mlir::Value, Axes>, 2> inputsOf(mlir::Operation *op,
                                                            const Axes &axes);

struct Node {
  mlir::Value tile;
  Axes axes;

  bool isContracted() const { return llvm::is_contained(axes, kContracted); }
};

/// Each tile in the tree of `tile`, after those that it reads.
llvm::SmallVector<Node, 4> nodesOf(mlir::Value tile);

/// The memory that evaluating `tile` reads.
llvm::SmallVector<Node, 4> leavesOf(mlir::Value tile);

/// The memory that a statement writes, and then what it reads.
llvm::SmallVector<Node, 4> memoryOf(tile::MoveOp move);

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

/// Erases `op` and the tiles that were computed only for it.
void eraseWithTree(mlir::Operation *op);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_STATEMENT_H
