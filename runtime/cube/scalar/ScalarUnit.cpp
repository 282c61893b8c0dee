//===- ScalarUnit.cpp - Counts, and deals work to the cores ---------------===//

#include "runtime/cube/scalar/ScalarUnit.h"

#include "runtime/cube/isa/Fault.h"

#include <queue>
#include <utility>

namespace fractile::runtime::cube {

/// Each item goes to the core with the least work so far. They keep their
/// order, so that neighbours run together and share L2, but for the last few
/// rounds: there the heavy ones go first, and the cores end together.
void ScalarUnit::beginPhase(int64_t cores) {
  constexpr int64_t sortedRounds = 4;
  std::vector<Item> items = std::exchange(listed, {});
  indices = std::exchange(listedIndices, {});
  std::ranges::sort(
      items.end() - std::min(std::ssize(items), sortedRounds * cores),
      items.end(), {},
      [](const Item &item) { return std::pair(-item.cycles, item.start); });

  using Load = std::pair<double, int64_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int64_t number = 0; number < cores; ++number)
    loads.emplace(0, number);
  // The one after the last core stands for the code between phases.
  shares.assign(cores + 1, {});
  for (Item &item : items) {
    auto [load, number] = loads.top();
    loads.pop();
    loads.emplace(load + item.cycles, number);
    std::vector<Item> &share = shares[number];
    item.start = share.empty() ? 0 : share.back().start + share.back().steps;
    share.push_back(item);
  }
}

void ScalarUnit::beginCore(int64_t number) {
  core = number;
  counters = {};
}

int64_t &ScalarUnit::counter(const Header &header, int64_t id) {
  std::vector<int64_t> &own = counters[header.member];
  own.resize(std::max<size_t>(own.size(), id + 1));
  return own[id];
}

void ScalarUnit::serve(const Header &header, const Turn &turn,
                       Answers answers) {
  int64_t &next = counter(header, turn.id);
  answers[0] = next;
  if (turn.count > 0)
    next = next >= turn.count - 1 ? 0 : next + 1;
}

void ScalarUnit::serve(const Header &header, const Most &most,
                       Answers answers) {
  int64_t &greatest = counter(header, most.id);
  answers[0] = greatest = std::max(greatest, most.value);
}

void ScalarUnit::serve(const Header &, const Weigh &weigh, Answers) {
  cycles += static_cast<double>(std::max<int64_t>(weigh.cycles, 0));
}

void ScalarUnit::serve(const Header &header, const Enlist &enlist, Answers) {
  if (enlist.steps < 0 || enlist.steps > INT32_MAX)
    throw Fault{header.site,
                fmt::format("an item cannot have {} steps", enlist.steps)};
  size_t count = kMostIndices;
  while (count > 0 && enlist.indices[count - 1] == 0)
    --count;
  listed.push_back({std::exchange(cycles, 0) + 1, enlist.steps,
                    listedIndices.size(), count, std::ssize(listed)});
  listedIndices.insert(listedIndices.end(), enlist.indices.begin(),
                       enlist.indices.begin() + count);
}

void ScalarUnit::serve(const Header &, const Share &, Answers answers) {
  const std::vector<Item> &share = shares[core];
  answers[0] = share.empty() ? 0 : share.back().start + share.back().steps;
}

void ScalarUnit::serve(const Header &header, const Fetch &fetch,
                       Answers answers) {
  const std::vector<Item> &share = shares[core];
  auto after = std::ranges::upper_bound(share, fetch.step, {}, &Item::start);
  if (after == share.begin() || fetch.step >= after[-1].start + after[-1].steps)
    throw Fault{header.site,
                fmt::format("this core's share has no step {}", fetch.step)};
  const Item &item = after[-1];
  answers[0] = fetch.step - item.start;
  for (size_t i = 0; i < kMostIndices; ++i)
    answers[1 + i] = i < item.count ? indices[item.first + i] : 0;
}

void ScalarUnit::serve(const Header &, const Claim &claim, Answers) {
  if (claim.count > 0)
    claims.push_back(claim);
}

void ScalarUnit::serve(const Header &, const Overlap &, Answers answers) {
  std::vector<Claim> all = std::exchange(claims, {});
  std::ranges::sort(all, {}, [](const Claim &claim) {
    return std::pair(claim.id, claim.first);
  });
  answers[0] = 0;
  // The claim that reaches farthest so far.
  const Claim *last = all.data();
  for (const Claim &claim : all) {
    int64_t lead =
        last->id == claim.id ? last->first + last->count - claim.first : 0;
    if (lead > 0 && last->owner != claim.owner)
      answers[0] = 1;
    if (lead < claim.count)
      last = &claim;
  }
}

} // namespace fractile::runtime::cube
