//===- Packing.h - Lets tiles whose lives do not overlap share addresses --===//

#ifndef FRACTILE_COMPILER_CUBE_ASSIGN_PACKING_H
#define FRACTILE_COMPILER_CUBE_ASSIGN_PACKING_H

#include "llvm/ADT/SmallVector.h"

namespace fractile {

/// When a buffer is in use, by the positions of ops in a core's program.
struct Life {
  int64_t first;
  int64_t last;
  int64_t leastLag = 0;
  int64_t mostLag = 0;
  /// Whether it lasts from one step of a pipeline to the next, while those of
  /// other lags run.
  bool spansSteps = false;
  /// Whether it is in use all the time.
  bool isLasting = false;

  bool overlaps(const Life &other) const {
    return (first <= other.last && other.first <= last) || isLasting ||
           other.isLasting ||
           ((spansSteps || other.spansSteps) && leastLag != other.leastLag);
  }
};

/// Gives each buffer the lowest address that is free throughout its life.
class Packing {
public:
  int64_t find(const Life &life, int64_t bytes) const {
    int64_t address = 0;
    for (const Entry &entry : entries)
      if (entry.life.overlaps(life) && entry.address < address + bytes)
        address = std::max(address, entry.end);
    return address;
  }

  int64_t add(const Life &life, int64_t bytes) {
    int64_t address = find(life, bytes);
    entries.insert(
        std::ranges::upper_bound(entries, address, {}, &Entry::address),
        {life, address, address + bytes});
    end = std::max(end, address + bytes);
    return address;
  }

  int64_t end = 0;

private:
  struct Entry {
    Life life;
    int64_t address;
    int64_t end;
  };

  /// By address.
  llvm::SmallVector<Entry> entries;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_ASSIGN_PACKING_H
