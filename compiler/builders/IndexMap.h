//===- IndexMap.h - A tile as digits of indices -----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_INDEXMAP_H
#define FRACTILE_COMPILER_BUILDERS_INDEXMAP_H

#include "compiler/builders/StatementBuilder.h"

namespace fractile {

/// Any stored tile, as an unfold of its source. In this form its axes can be
/// split, joined and reordered whatever the strides are.
struct IndexMap {
  /// Element i has the number `start + i * step` in the digits.
  struct Axis {
    Digits digits;
    /// What the digits count to.
    LinearForm extent;
    LinearForm size = extent;
    LinearForm start = 0;
    int64_t step = 1;

    /// An axis of at most one digit always is.
    bool isWhole() const { return start == 0 && step == 1 && size == extent; }

    /// How far the number moves with one step of a digit, if that is a
    /// constant.
    std::optional<int64_t> weightOf(size_t digit) const;
  };

  IndexMap(IndexBuilder &builder, const Access &access);

  Access source;
  /// The index on each axis of the source when every digit is 0.
  Forms offsets;
  llvm::SmallVector<Axis, 4> axes;

  /// Set by one who knows that nothing clips, where that cannot be proved.
  bool isInside = false;

  Forms sizes() const;

  /// How many digits move along an axis of the source.
  int64_t digitsAlong(unsigned sourceAxis) const;

  /// Whether an index may fall outside an axis of the source.
  bool clips(unsigned sourceAxis) const;

  /// Whether every element is in the source, and has a place of its own there
  /// unless it is broadcast.
  bool isSelection() const;

  /// Whether the source holds it at fewer elements than it has.
  bool overlaps() const;

  bool isBroadcast(unsigned axis) const;

  /// The source, with the digit's axis taken by its steps.
  Access seenBy(const Digit &digit) const;

  /// These give false, and change nothing, if the digits do not allow it.
  bool reshape(const Forms &newSizes);
  bool split(unsigned axis, const Forms &counts);
  /// Makes `outer` the slow part of `inner`, and leaves it a size of 1.
  bool join(IndexBuilder &builder, unsigned outer, unsigned inner);

  /// Takes the axis as so many rows and columns, and keeps a block of them.
  bool narrow(IndexBuilder &builder, unsigned axis,
              const std::array<LinearForm, 2> &counts,
              const std::array<Span, 2> &block);

  /// Fixes `axis` at `index` and removes it.
  void select(IndexBuilder &builder, unsigned axis, const LinearForm &index);

  /// Adds the digits of `number` to the offsets.
  void advance(IndexBuilder &builder, llvm::ArrayRef<Digit> digits,
               LinearForm number);

  /// Joins a last digit that counts to fewer than `least` with the one before,
  /// where the source allows: three channels by seven taps are a run of 21.
  void lengthenRuns(TileBuilder &builder, int64_t least);

  /// The tile again: a plain view wherever that is possible.
  Access build(TileBuilder &builder);

  /// A new buffer with its elements, in the memory order of the source, whose
  /// axes must be its own.
  mlir::Value copy(StatementBuilder &builder, mlir::Type elementType,
                   tile::StatementOp like) const;

  /// The source from the offsets on, along the axes of one digit. The others
  /// stay where their digits are 0.
  Access plainPart() const;

  /// An unfold of the whole axes.
  mlir::Value unfold(TileBuilder &builder, tile::TileType type,
                     mlir::ValueRange dynamicSizes) const;

private:
  void simplify(Axis &axis);
  void mergeInSource(TileBuilder &builder, size_t axis, size_t outer);
  /// Steps on the first of them come out right only if the size of the second
  /// is a constant.
  bool mergeSourceAxes(TileBuilder &builder, std::array<int, 2> pair);
};

/// The tile in another shape, if strides can describe that.
std::optional<Access> reshapeInPlace(TileBuilder &builder, const Access &access,
                                     const Forms &shape);

/// Builds a statement again, whose tiles have each been edited. If `edit`
/// refuses any, gives null and builds no statement.
tile::StatementOp
reindex(StatementBuilder &builder, tile::StatementOp statement,
        llvm::function_ref<bool(IndexMap &, const Axes &)> edit);

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_INDEXMAP_H
