//===- Access.h - Which elements of which buffer a tile is ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_ACCESS_H
#define FRACTILE_COMPILER_ANALYSIS_ACCESS_H

#include "compiler/analysis/LinearForm.h"
#include "dialect/tile/Tile.h"

namespace fractile {

using tile::goesThroughUnfold;
using tile::isAlias;
using tile::rootOf;

using Forms = llvm::SmallVector<LinearForm, 2>;

/// The size of each axis of a tile.
Forms sizesOf(mlir::Value tile);

/// The layout of an `Access::root`.
tile::LayoutAttr layoutOf(mlir::Value root);

/// How a root without a layout of its own is stored.
tile::StorageAttr storageOf(mlir::Value root);

/// The aliases of `tile`, and theirs in turn, after `tile` itself.
llvm::SmallVector<mlir::Value> aliasesOf(mlir::Value tile);

/// Whether any of those is a reshape, which relies on the strides of `tile`.
bool isReshaped(mlir::Value tile);

/// Whether `tile` is all of a root, or of a reshape or an unfold, as it stands.
bool isWhole(mlir::Value tile);

/// The ops, other than aliases, that use `tile` or an alias of it.
llvm::SmallVector<mlir::Operation *> usersOf(mlir::Value tile);

/// Erases a local buffer and its aliases, if nothing else uses them.
void eraseIfUnused(tile::AllocOp buffer);

/// How messages refer to the root of `tile`.
std::string describeRoot(mlir::Value tile);

/// How messages refer to a loop.
std::string describeLoop(tile::LoopOp loop);

/// One digit of an index on an axis of a `tile.unfold`.
struct Digit {
  /// How it moves in the source.
  tile::Walk walk;
  LinearForm count;
};

/// Slowest first.
using Digits = llvm::SmallVector<Digit, 3>;

Digits digitsOf(tile::UnfoldOp unfold, unsigned axis);

/// A chain of views, composed.
struct Access {
  /// The index on one axis of the root.
  struct Coordinate {
    LinearForm offset;
    tile::Walk walk;

    /// Its value for an element of the view.
    LinearForm at(llvm::ArrayRef<LinearForm> index) const {
      return walk.moves() ? offset + index[walk.axis] * walk.step : offset;
    }
    bool operator==(const Coordinate &) const = default;
  };

  /// A run that never breaks. It is a multiple of every vector width.
  static constexpr int64_t kUnbroken = int64_t{1} << 30;

  /// What the first view is of: a root, or a reshape or an unfold of one.
  mlir::Value root;
  llvm::SmallVector<Coordinate, 2> coordinates;
  Forms sizes;
  bool padded = false;

  static Access of(mlir::Value tile);
  bool operator==(const Access &) const = default;

  unsigned rank() const { return sizes.size(); }
  mlir::Type elementType() const { return tile::typeOf(root).getElementType(); }
  int64_t elementBytes() const { return tile::typeOf(root).getElementBytes(); }

  /// Whether its elements are their own indices, and take no memory.
  bool isIota() const { return root.getDefiningOp<tile::IotaOp>(); }

  /// Whether it has no strides, and must be read as an `IndexMap`.
  bool isUnfolded() const { return root.getDefiningOp<tile::UnfoldOp>(); }

  /// The axis of the root that `axis` walks; none if it is a broadcast.
  std::optional<unsigned> rootAxisOf(unsigned axis) const;

  /// The least and greatest index on an axis of the root, unless it is empty.
  std::pair<LinearForm, LinearForm> extent(unsigned rootAxis) const;

  /// The layout of the root along `axis`, with blocks that change nothing
  /// removed. A broadcast has stride 0.
  tile::AxisLayout layoutAlong(unsigned axis) const;

  /// Elements along `axis` are adjacent in memory within each aligned group of
  /// this many.
  int64_t runAlong(unsigned axis) const;

  /// Elements along `axis` are in adjacent 32-bit words within each aligned
  /// group of this many, and share them with neighbours along another axis.
  int64_t wordsAlong(unsigned axis) const;

  /// The axis of the root along which elements share words, if one does.
  std::optional<unsigned> findWordAxis() const;

  /// Elements along `axis` are one and the same within each aligned group of
  /// this many.
  int64_t repeatAlong(unsigned axis) const;

  /// The elements between neighbours along `axis`, if that is one known number.
  std::optional<int64_t> strideAlong(unsigned axis) const;

  /// The bytes between neighbours along `axis`; large if unknown.
  int64_t pitchAlong(unsigned axis) const;

  /// Whether the two provably have no element in common.
  bool isDisjointFrom(const Access &other) const;

  /// The view of this one that has a coordinate on each of its axes.
  Access through(llvm::ArrayRef<Coordinate> view, Forms viewSizes) const;

  void slice(unsigned axis, const LinearForm &offset, const LinearForm &size,
             int64_t step = 1);
  /// Fixes `axis` at `index` and removes it.
  void select(unsigned axis, const LinearForm &index);
  void swapAxes(unsigned a, unsigned b);
};

/// What `view` of a computed tile takes of a leaf in that tile's tree. A table
/// keeps its last axes.
Access seenThrough(const Access &leaf, const Access &view);

/// The step of `steps` times `step`.
int64_t scaleStep(int64_t step, int64_t steps);

/// One read or write of memory.
struct Touch {
  mlir::Operation *op;
  mlir::Value tile;
  bool writes;
};

/// Everything that `op` and the ops inside it read and write.
llvm::SmallVector<Touch> touchesOf(mlir::Operation *op);

/// Whether `op` or an op inside it writes to the root of `tile`.
bool writesTo(mlir::Operation *op, mlir::Value tile);

/// The roots that `op` and the ops inside it write to.
llvm::DenseSet<mlir::Value> rootsWrittenBy(mlir::Operation *op);

/// Whether the root of `tile` may be written after `first` runs and before
/// `last` does. `first` dominates `last`.
bool isWrittenBetween(mlir::Value tile, mlir::Operation *first,
                      mlir::Operation *last);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_ACCESS_H
