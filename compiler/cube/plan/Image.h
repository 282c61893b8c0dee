//===- Image.h - An unfolded operand on the cube ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_IMAGE_H
#define FRACTILE_COMPILER_CUBE_PLAN_IMAGE_H

#include "compiler/builders/IndexMap.h"
#include "compiler/cube/plan/Rectangle.h"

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

  /// A run: the digits of its first element, and its size. Pixels that are not
  /// consecutive have their rows and columns instead of a last digit.
  struct Piece {
    Forms values;
    LinearForm size;
    std::optional<std::array<Span, 2>> block = {};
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

  /// The same for any run, or any block of pixels, which shows what all are
  /// like.
  std::optional<Access> sample(TileBuilder &builder, mlir::Value tile,
                               unsigned axis, unsigned side,
                               bool isBlock = false) const;

  /// The digit beside the channel that moves along the height or the width, if
  /// a rectangle can serve several of its values.
  std::optional<size_t> tapAlong(size_t side) const;

  ImageShape shape() const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_IMAGE_H
