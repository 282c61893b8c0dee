//===- Overlap.h - Which bytes an argument touches --------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_LAUNCH_OVERLAP_H
#define FRACTILE_RUNTIME_LAUNCH_OVERLAP_H

#include "runtime/launch/Arguments.h"

#include <cstddef>

namespace fractile::runtime {

/// The memory of one argument, as a lattice of elements.
class Footprint {
public:
  Footprint(const Parameter &parameter, const Argument &argument);

  /// Where the lowest byte lies from the first element, and the distance from
  /// it to past the highest.
  int64_t lowestOffset() const { return low; }
  int64_t span() const { return bytes; }

  /// Whether the two share a byte. Interleaved arrays, such as the left and
  /// right halves of a matrix, do not. Strides too tangled to decide quickly
  /// count as sharing, here and below.
  bool overlaps(const Footprint &other) const;

  /// Whether two of its elements share a byte, as in a broadcast.
  bool overlapsItself() const;

  /// Copies each element to the same offset from `target` as from the lowest
  /// byte.
  void copyTo(std::byte *target) const;

  /// A positive stride in bytes, taken from `first` to `last` times.
  struct Term {
    int64_t stride;
    int64_t first;
    int64_t last;
  };

private:
  template <typename Visit>
  void forEachRun(Visit visit) const;
  std::vector<Term> terms() const;

  const Parameter &parameter;
  const Argument &argument;
  int64_t low = 0;
  int64_t bytes;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_LAUNCH_OVERLAP_H
