//===- Partition.h - How a grid of work is cut for threads ------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_THREADS_PARTITION_H
#define FRACTILE_RUNTIME_THREADS_PARTITION_H

#include "runtime/abi/Abi.h"

namespace fractile::runtime {

/// The cycles that starting and joining other threads costs.
inline constexpr int64_t kWakeCost = 9000;

struct Rectangle {
  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;
};

/// A grid cut into near-equal bands of rows and of columns. Cells compute the
/// same bits wherever the cuts fall, so these may follow the thread count.
struct Partition {
  int64_t rowParts = 1;
  int64_t columnParts = 1;

  /// The cut of a non-empty grid that `threads` should finish soonest.
  static Partition choose(const Grid &grid, int threads);

  int64_t size() const { return rowParts * columnParts; }
  Rectangle part(const Grid &grid, int64_t number) const;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_THREADS_PARTITION_H
