//===- SharedMemory.cpp - L2 and HBM, which all cores share ---------------===//

#include "runtime/cube/timing/SharedMemory.h"

#include <algorithm>

namespace fractile::runtime::cube {

double SharedMemory::useHbm(int64_t bytes, double start) {
  moved += bytes;
  hbmFree =
      std::max(hbmFree, start) + static_cast<double>(bytes) / bytesPerCycle;
  return hbmFree;
}

double SharedMemory::access(uint64_t tile, int64_t bytes, bool writes,
                            double start) {
  if (auto found = index.find(tile); found != index.end()) {
    entries.splice(entries.begin(), entries, found->second);
    entries.front().isDirty |= writes;
    return entries.front().arrival;
  }
  double ready = start;
  for (held += bytes; held > capacity && !entries.empty(); entries.pop_back()) {
    const Entry &victim = entries.back();
    if (victim.isDirty)
      ready = useHbm(victim.bytes, start);
    held -= victim.bytes;
    index.erase(victim.tile);
  }
  if (!writes)
    ready = useHbm(bytes, start);
  entries.push_front({tile, bytes, ready, writes});
  index[tile] = entries.begin();
  return ready;
}

} // namespace fractile::runtime::cube
