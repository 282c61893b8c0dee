//===- Lattice.h - The addresses of a region --------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_ISA_LATTICE_H
#define FRACTILE_RUNTIME_CUBE_ISA_LATTICE_H

#include "runtime/cube/isa/Instructions.h"

#include <algorithm>
#include <vector>

namespace fractile::runtime::cube {

/// Element (i, j) lies at `offsets[0][i] + offsets[1][j]` from the window's
/// base.
struct Lattice {
  explicit Lattice(const Region &region)
      : elementBytes(region.window.elementBytes()) {
    std::array counts{region.rows, region.columns};
    for (size_t axis = 0; axis < 2; ++axis) {
      offsets[axis].resize(counts[axis]);
      const Run &run = region.window.runs[axis];
      // A step within a block needs no division.
      for (int64_t i = 0; i < counts[axis];) {
        int64_t offset =
            run.offsetOf(i) + (axis == 0 ? region.window.offset : 0);
        int64_t end = i + 1;
        if (run.block == 1)
          end = counts[axis];
        else if (run.step == 1)
          end = std::min(counts[axis],
                         i + run.block - (run.first + i) % run.block);
        int64_t pitch = run.block == 1 ? run.step * run.stride : run.inner;
        for (; i < end; ++i, offset += pitch)
          offsets[axis][i] = offset;
      }
    }
  }

  /// The axis along which memory is contiguous, if either is.
  size_t grain() const { return isAdjacent(0, 1) && !isAdjacent(1, 1) ? 0 : 1; }

  /// Whether element `i` of an axis comes right after the one before it.
  bool isAdjacent(size_t axis, size_t i) const {
    return i < offsets[axis].size() &&
           offsets[axis][i] - offsets[axis][i - 1] == elementBytes;
  }

  /// Whether an axis is made of contiguous groups of this many elements.
  bool comesInGroups(size_t axis, size_t group) const {
    for (size_t start = 0; start < offsets[axis].size(); start += group)
      for (size_t i = start + 1; i < start + group; ++i)
        if (!isAdjacent(axis, i))
          return false;
    return true;
  }

  /// Calls `visit(offset, bytes)` for contiguous pieces that cover the region.
  template <typename Visit>
  void forEachPiece(Visit visit) const {
    size_t along = grain();
    for (size_t start = 0, end = 1; start < offsets[along].size();
         start = end++) {
      while (isAdjacent(along, end))
        ++end;
      int64_t bytes = static_cast<int64_t>(end - start) * elementBytes;
      const std::vector<int64_t> &across = offsets[1 - along];
      for (size_t first = 0, last = 1; first < across.size(); first = last++) {
        while (last < across.size() && across[last] - across[last - 1] == bytes)
          ++last;
        visit(across[first] + offsets[along][start],
              static_cast<int64_t>(last - first) * bytes);
      }
    }
  }

  int64_t elementBytes;
  std::array<std::vector<int64_t>, 2> offsets;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_ISA_LATTICE_H
