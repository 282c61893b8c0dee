//===- SharedMemory.h - L2 and HBM, which all cores share -------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_SHAREDMEMORY_H
#define FRACTILE_RUNTIME_CUBE_TIMING_SHAREDMEMORY_H

#include "runtime/cube/isa/Chip.h"

#include <list>
#include <unordered_map>

namespace fractile::runtime::cube {

/// L2 keeps the most recently used tiles, and knows a tile by a hash of its
/// address and shape. HBM serves misses and write-backs in turn.
class SharedMemory {
public:
  explicit SharedMemory(const Chip &chip)
      : capacity(chip.bytes[Space::GM]),
        bytesPerCycle(chip.hbmBytesPerSecond / chip.hertz) {}

  /// The cycle from which the transfer can finish. Calls come in order of
  /// `start`.
  double access(uint64_t tile, int64_t bytes, bool writes, double start);

  int64_t hbmBytes() const { return moved; }

private:
  struct Entry {
    uint64_t tile;
    int64_t bytes;
    double arrival;
    bool isDirty;
  };

  double useHbm(int64_t bytes, double start);

  int64_t capacity;
  double bytesPerCycle;
  int64_t held = 0;
  int64_t moved = 0;
  double hbmFree = 0;
  /// The most recently used first.
  std::list<Entry> entries;
  std::unordered_map<uint64_t, std::list<Entry>::iterator> index;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_SHAREDMEMORY_H
