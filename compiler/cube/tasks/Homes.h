//===- Homes.h - The local tiles that live on the chip ----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_TASKS_HOMES_H
#define FRACTILE_COMPILER_CUBE_TASKS_HOMES_H

#include "compiler/cube/tasks/Nest.h"

namespace fractile {

/// On a matmul whose operands may not bypass L1.
inline constexpr llvm::StringLiteral kThroughL1Attr = "cube.through_l1";

/// On a local matrix whose rows are the positions of an image, and that stays
/// in L1.
inline constexpr llvm::StringLiteral kImageAttr = "cube.image";

/// On a task with such tiles: what one slot of each matmul's tiles may take of
/// L1.
inline constexpr llvm::StringLiteral kStreamBytesAttr = "cube.stream_bytes";

inline bool holdsImage(mlir::Value tile) {
  mlir::Operation *op = rootOf(tile).getDefiningOp();
  return op != nullptr && op->hasAttr(kImageAttr);
}

/// Where `ft.place` put the root of a tile, if anywhere.
std::optional<cube::Space> placeAskedFor(mlir::Value tile);

/// The part of a buffer that tiles may stay in, beside what streams through it.
int64_t residentShareOf(const Chip &chip, cube::Space space);

/// A `cube.keep`.
struct Home {
  static std::optional<Home> of(mlir::Value tile);

  /// Keeps `matrix`, a view of all of a local tile, with its rows as the
  /// buffer's.
  static Home keepMatrix(const Access &matrix, cube::BufferType type,
                         int64_t slots);
  static Home keep(mlir::Value root, cube::BufferType type, int64_t slots,
                   llvm::ArrayRef<int64_t> strides);

  cube::Space space() const { return buffer.getType().getSpace(); }

  /// For a buffer that holds a matrix: the row and column of a view's first
  /// element, and whether its rows are the buffer's columns.
  std::array<LinearForm, 2> cornerOf(const Access &view) const;
  bool isTransposed(const Access &view) const {
    return stepAlong(view, 0) == 1;
  }

  /// In elements. Of a matrix, each vector core holds its half from the start.
  LinearForm offsetOf(const Access &view) const;
  int64_t stepAlong(const Access &view, unsigned axis) const;

  mlir::TypedValue<cube::BufferType> buffer;
  llvm::ArrayRef<int64_t> strides;
};

/// The statements that use a local tile, in order. One that reads and writes it
/// is in both lists.
struct Users {
  explicit Users(mlir::Value root);

  llvm::SmallVector<tile::StatementOp> writers, readers;
  /// Whether all its aliases are views.
  bool isPlain = true;
};

/// The row and the column of an element in the matrix that `access` aliases.
std::array<LinearForm, 2> placeInMatrix(const Access &access,
                                        const Forms &index);

/// An index as the first vector core of a block has it.
LinearForm onFirstHalf(LinearForm index);

/// How far one core's uses of a local tile reach along each axis.
llvm::SmallVector<int64_t> extentsOf(mlir::Value root);

/// The product, or else more than any memory has.
int64_t bytesIn(llvm::ArrayRef<int64_t> extents, int64_t elementBytes);

/// Room for `rows` x `columns`, rounded up to whole fractals. Null if no buffer
/// could be that large.
cube::BufferType bufferFor(cube::Space space, int64_t rows, int64_t columns,
                           mlir::Type elementType);

/// The same storage, for many such tiles along a new first axis.
tile::StorageAttr withOuterAxis(tile::StorageAttr storage);

/// Whether a view has two axes, and all the elements of its root.
bool isWholeMatrix(const Access &view);

/// The bytes of L1 or L0C that a task has left, if the tiles that stream
/// through it have so many slots.
int64_t roomIn(cube::TaskOp task, cube::Space space, int64_t slots);

/// Where the buffers in `scope` that have been given their place end.
int64_t residentEndOf(mlir::Operation *scope, cube::Space space);

/// Such as "128 x 64".
std::string showSizes(llvm::ArrayRef<int64_t> sizes);

/// Says that a placed tile of these extents needs more bytes than there are.
mlir::LogicalResult refusePlace(mlir::Value root,
                                llvm::ArrayRef<int64_t> extents, int64_t bytes,
                                int64_t room);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_TASKS_HOMES_H
