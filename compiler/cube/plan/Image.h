//===- Image.h - An unfolded operand on the cube ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_IMAGE_H
#define FRACTILE_COMPILER_CUBE_PLAN_IMAGE_H

#include "compiler/builders/IndexMap.h"
#include "compiler/cube/plan/CubeTiling.h"

namespace fractile {

/// Whether one window in GM describes it: the transfers take two digits along
/// an axis, and no padding.
bool isAddressable(IndexBuilder &builder, const Access &access);

/// A left operand that no window describes. One of its axes numbers pixels, and
/// the other channels and taps; `cube.unfold` loads a run of pixels by a run of
/// channels, and loops go over every other digit.
struct Image {
  /// The digits of an axis. A run goes along the `free` one.
  struct Side {
    Forms counts;
    size_t free = 0;
    int64_t weight = 1;

    const LinearForm &length() const { return counts[free]; }
  };

  /// A run: the digits of its first element, and its size.
  struct Piece {
    Forms values;
    LinearForm size;
  };

  /// How a rectangle in L1 covers the height or the width.
  struct Cover {
    /// The pixels of a tile.
    int64_t pixels;
    /// The steps in the source between positions, and the positions between
    /// pixels.
    int64_t pitch;
    int64_t step;
    /// The positions that taps add before the first pixel, and in all.
    int64_t lead = 0;
    int64_t reach = 0;

    LinearForm positions(const LinearForm &count) const {
      return (count - 1) * step + reach + 1;
    }
  };

  /// The part of the image that L1 holds at a time.
  struct Rectangle {
    std::array<Cover, 2> covers;
    /// The digits beside the channel that it serves. If there are none, each
    /// tap has a rectangle of its own.
    llvm::SmallVector<size_t> taps;

    int64_t positions() const {
      return covers[0].positions(covers[0].pixels).constantTerm() *
             covers[1].positions(covers[1].pixels).constantTerm();
    }
  };

  static std::optional<Image> of(IndexBuilder &builder, mlir::Value tile);

  /// Each digit of `sides` has one here, but that the last pixel digit stands
  /// for both of `plane`.
  IndexMap map;
  std::array<Side, 2> sides = {};
  /// M for a convolution, and K for the gradient of its filter.
  unsigned pixelAxis = 0;
  /// The row and the column of a pixel.
  std::array<Digit, 2> plane = {};

  const Digit &channel() const {
    return map.axes[1 - pixelAxis].digits[sides[1 - pixelAxis].free];
  }

  /// The run of another tile of the statement, along its `axis`, that goes with
  /// a run of `side`. None if that is not addressable.
  std::optional<Access> cut(TileBuilder &builder, Access access, unsigned axis,
                            unsigned side, const Piece &piece) const;

  /// The same for any run, which shows what all are like.
  std::optional<Access> sample(TileBuilder &builder, mlir::Value tile,
                               unsigned axis, unsigned side) const;

  /// One that all taps share, whatever its size.
  Rectangle sharedRectangle(const CubeTiling &tiling) const;
  /// The bytes of L1 that it takes, with a tile of the other operand.
  int64_t bytesInL1(const Rectangle &rectangle, const CubeTiling &tiling) const;
  /// The shared one if it fits.
  Rectangle rectangle(const CubeTiling &tiling, const Chip &chip) const;

private:
  Rectangle ownRectangle(const CubeTiling &tiling) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_IMAGE_H
