//===- CubeTiling.h - Which tilings a chip can hold -------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_CUBETILING_H
#define FRACTILE_COMPILER_CUBE_PLAN_CUBETILING_H

#include "compiler/cube/Chips.h"

namespace fractile {

/// The tile sizes of a matmul, for operands of one width.
struct CubeTiling {
  struct Sizes {
    int64_t l0;
    int64_t l1;
  };

  /// M, K and N.
  std::array<Sizes, 3> axes;
  int64_t elementBytes;

  /// A tiling that keeps the chip busy on `sizes` (M, K, N), `repeats` times
  /// over.
  static CubeTiling choose(const Chip &chip, std::array<int64_t, 3> sizes,
                           int64_t repeats, int64_t elementBytes);

  /// One for a core that does all of it, and keeps other tiles in L1 meanwhile.
  static CubeTiling chooseForOneCore(const Chip &chip,
                                     std::array<int64_t, 3> sizes,
                                     int64_t elementBytes, bool isImage);

  static CubeTiling of(tile::MatmulOp planned);

  /// What the tile sizes along an axis are multiples of.
  int64_t fractalAlong(unsigned axis) const;

  /// What a matrix takes there, in whole fractals.
  int64_t bytesInL1(int64_t rows, int64_t columns) const;

  /// Why the sizes make no sense on any chip, if they do not.
  std::optional<std::string> findFlaw() const;

  struct Overflow {
    cube::Space space;
    int64_t bytes;
    /// What takes them, such as "a 272 x 128 tile".
    std::string what;
  };

  /// A buffer that cannot hold even one slot.
  std::optional<Overflow> findOverflow(const Chip &chip) const;

  /// The nearest tiling that fits, smaller along one axis if that is enough.
  CubeTiling shrunkToFit(const Chip &chip) const;

  /// The axes that differ from `other`, as `set_cube_tile_shapes` takes them.
  std::string describeChanges(const CubeTiling &other) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_CUBETILING_H
