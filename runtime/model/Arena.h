//===- Arena.h - Shares memory between short lives --------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_MODEL_ARENA_H
#define FRACTILE_RUNTIME_MODEL_ARENA_H

#include <cstdint>
#include <span>
#include <vector>

namespace fractile::runtime::model {

/// A buffer, and the first and the last step that use it.
struct Life {
  int64_t bytes = 0;
  int64_t first = INT64_MAX, last = -1;
};

struct ArenaPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  /// The most that is in use at one step, which no plan can go below.
  int64_t liveBytes = 0;
};

/// The largest buffer is placed first, each as low as its neighbours in time
/// allow.
ArenaPlan planArena(std::span<const Life> lives);

} // namespace fractile::runtime::model

#endif // FRACTILE_RUNTIME_MODEL_ARENA_H
