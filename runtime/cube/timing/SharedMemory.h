//===- SharedMemory.h - L2 and HBM, which all cores share -------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_SHAREDMEMORY_H
#define FRACTILE_RUNTIME_CUBE_TIMING_SHAREDMEMORY_H

#include "runtime/cube/isa/Instructions.h"

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

namespace fractile::runtime::cube {

/// L2 keeps the most recently used lines. HBM serves misses and write-backs in
/// turn.
class SharedMemory {
public:
  static constexpr int64_t kLineBytes = 512;

  /// What a transfer touches: ranges of addresses, from its first element.
  struct Transfer {
    /// The number of its shape, and its first element's address in a space
    /// where each buffer starts on a line.
    uint32_t shape;
    int64_t address;
  };

  explicit SharedMemory(const Chip &chip)
      : capacity(chip.bytes[Space::GM] / kLineBytes),
        lineCycles(kLineBytes / chip.hbmBytesPerCycle()) {}

  Transfer describe(const Region &region);

  /// The cycle from which the transfer can finish. Calls come in order of
  /// `start`.
  double access(Transfer transfer, bool writes, double start);

  int64_t hbmBytes() const { return moved * kLineBytes; }

private:
  struct Line {
    /// When it was last used. It is in L2 unless that epoch has been evicted.
    uint32_t epoch : 31 = 0;
    uint32_t isDirty : 1 = 0;
    float arrival = 0;
  };

  /// The lines in L2 that were last used in one short span of time.
  struct Epoch {
    int64_t lines = 0;
    int64_t dirty = 0;
  };

  using Ranges = std::vector<std::pair<int64_t, int64_t>>;

  Line &lineAt(int64_t number);
  double useHbm(int64_t lines, double start);

  int64_t capacity;
  double lineCycles;
  int64_t held = 0;
  int64_t moved = 0;
  double hbmFree = 0;
  /// The number of the first of `epochs`.
  uint32_t oldest = 1;
  std::deque<Epoch> epochs{1};
  /// Evicted lines whose write-back has yet to take its turn.
  int64_t owed = 0;

  std::unordered_map<int64_t, std::vector<Line>> pages;
  std::pair<int64_t, Line *> lastPage{-1, nullptr};
  std::unordered_map<const std::byte *, int64_t> buffers;
  std::map<std::array<int64_t, 13>, uint32_t> shapeNumbers;
  std::vector<Ranges> shapes;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_SHAREDMEMORY_H
