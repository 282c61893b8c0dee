//===- Arena.cpp - Shares memory between short lives ----------------------===//

#include "runtime/model/Arena.h"

#include "runtime/abi/Abi.h"

#include <algorithm>
#include <map>

namespace fractile::runtime::model {

ArenaPlan planArena(std::span<const Life> lives) {
  auto room = [&](size_t i) {
    return (lives[i].bytes + kAlignment - 1) / kAlignment * kAlignment;
  };
  std::vector<size_t> waiting;
  std::map<int64_t, int64_t> changes;
  for (size_t i = 0; i < lives.size(); ++i)
    if (lives[i].last >= 0) {
      waiting.push_back(i);
      changes[lives[i].first] += room(i);
      changes[lives[i].last + 1] -= room(i);
    }
  ArenaPlan plan{std::vector<int64_t>(lives.size())};
  for (int64_t live = 0; auto [step, change] : changes)
    plan.liveBytes = std::max(plan.liveBytes, live += change);

  std::ranges::sort(waiting, {},
                    [&](size_t i) { return std::pair(-room(i), i); });
  auto offsetOf = [&](size_t i) { return plan.offsets[i]; };
  std::vector<size_t> placed;
  for (size_t next : waiting) {
    int64_t &offset = plan.offsets[next];
    for (size_t other : placed) {
      if (offsetOf(other) >= offset + room(next))
        break;
      if (lives[other].first <= lives[next].last &&
          lives[next].first <= lives[other].last)
        offset = std::max(offset, offsetOf(other) + room(other));
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offsetOf), next);
    plan.bytes = std::max(plan.bytes, offset + room(next));
  }
  return plan;
}

} // namespace fractile::runtime::model
