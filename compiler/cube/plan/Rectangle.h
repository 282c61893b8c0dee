//===- Rectangle.h - The part of an image that L1 holds ---------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_RECTANGLE_H
#define FRACTILE_COMPILER_CUBE_PLAN_RECTANGLE_H

#include "compiler/analysis/LinearForm.h"
#include <array>
#include <numeric>

namespace fractile {

/// An `Image` as numbers, which is all that planning needs.
struct ImageShape {
  /// The height or the width. Steps are those in the source.
  struct Axis {
    /// The most there can be.
    int64_t pixels = 1;
    int64_t step = 1;
    int64_t taps = 1;
    int64_t tapStep = 0;
  };
  std::array<Axis, 2> plane;
  /// M for a convolution, and K for the gradient of its filter.
  unsigned pixelAxis = 0;
  int64_t images = 1;
  bool hasStaticWidth = true;
  /// Whether a tile may have several rows without their whole width.
  bool takesAnyTile = false;
};

/// How much of each there is in one tile.
struct ImageTile {
  int64_t images = 1;
  std::array<int64_t, 2> pixels{1, 1};
  std::array<int64_t, 2> taps{1, 1};

  int64_t tapCount() const { return taps[0] * taps[1]; }
};

/// How a rectangle in L1 covers the height or the width.
struct Cover {
  Cover(const ImageShape::Axis &axis, int64_t taps) {
    int64_t tapStep = taps > 1 ? axis.tapStep : 0;
    pitch = std::gcd(axis.step, tapStep);
    step = axis.step / pitch;
    between = tapStep / pitch;
    reach = (taps - 1) * std::abs(between);
    lead = between < 0 ? reach : 0;
  }

  template <typename T>
  T positions(const T &pixels) const {
    return (pixels - 1) * step + reach + 1;
  }

  /// The steps in the source between positions, and the positions between
  /// pixels and between taps.
  int64_t pitch, step, between;
  /// The positions that taps add before the first pixel, and in all.
  int64_t lead, reach;
};

/// Those of one image's rectangle; or else more than any buffer has.
inline int64_t positionsOf(const ImageShape &shape, const ImageTile &tile) {
  auto along = [&](size_t i) {
    return std::min<int64_t>(
        Cover(shape.plane[i], tile.taps[i]).positions(tile.pixels[i]), 1 << 20);
  };
  return along(0) * along(1);
}

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_RECTANGLE_H
