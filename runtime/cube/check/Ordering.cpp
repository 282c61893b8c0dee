//===- Ordering.cpp - What flags and barriers really order ----------------===//

#include "runtime/cube/check/Ordering.h"

#include "runtime/cube/isa/Fault.h"

#include <algorithm>

namespace fractile::runtime::cube {

template <typename Clock>
static void join(Clock &clock, const Clock &other) {
  std::ranges::transform(clock, other, clock.begin(), std::ranges::max);
}

void Ordering::begin(const Instruction &instruction) {
  Lane lane = instruction.lane;
  if (std::exchange(passed[lane.number()], instruction.gates) !=
      instruction.gates)
    join(finished[lane.number()], gates[lane.member][instruction.gates - 1]);
}

Ordering::Clock Ordering::carriedBy(Lane lane) {
  Clock clock = finished[lane.number()];
  clock[lane.number()] = tick();
  return clock;
}

void Ordering::execute(const Instruction &instruction, const SetFlag &flag) {
  Lane lane = instruction.lane;
  FlagState &state = flags[lane.member][flag.number()];
  // A wait that merely ran first here could run later on the chip.
  if (state.isSet || !hasFinished({lane.member, flag.to}, state.cleared, lane))
    throw Fault{instruction.site,
                fmt::format("double set: {} may still be set from {}",
                            describe(flag), describe(state.site))};
  state = {true, flag, instruction.site, carriedBy(lane)};
}

void Ordering::execute(const Instruction &instruction, const WaitFlag &flag) {
  FlagState &state = flags[instruction.lane.member][flag.number()];
  join(finished[instruction.lane.number()], state.carried);
  state.isSet = false;
  state.cleared = tick();
}

void Ordering::execute(const Instruction &instruction, const Barrier &) {
  size_t lane = instruction.lane.number();
  finished[lane][lane] = tick();
}

Ordering::Channel &Ordering::channel(size_t from, size_t to,
                                     const CrossFlag &flag) {
  return channels[from + to - 1][to == 0 ? 1 : 0][flag.id];
}

bool Ordering::isSet(size_t member, const CrossFlag &flag) const {
  return std::ranges::all_of(peersOf(member), [&](size_t peer) {
    return !channels[member + peer - 1][member == 0 ? 1 : 0][flag.id]
                .pending.empty();
  });
}

void Ordering::execute(const Instruction &instruction,
                       const SetCrossFlag &flag) {
  Lane lane = instruction.lane;
  for (size_t peer : peersOf(lane.member)) {
    auto &[pending, waits] = channel(lane.member, peer, flag);
    // The wait that makes room for this set must be ordered before it.
    int64_t needed = std::ssize(pending) + std::ssize(waits) - kMostCrossSets;
    if (needed >= std::ssize(waits) ||
        (needed >= 0 &&
         !hasFinished({peer, Pipe::S}, waits[needed].second, lane)))
      throw Fault{
          instruction.site,
          fmt::format("race on {}: it counts to {}, and the set at {} may be "
                      "one more before a wait takes the set at {}",
                      describe(flag), kMostCrossSets,
                      describe(instruction.site),
                      describe(pending.empty() ? instruction.site
                                               : pending.front().first))};
    pending.emplace_back(instruction.site, carriedBy(lane));
  }
}

void Ordering::execute(const Instruction &instruction,
                       const WaitCrossFlag &flag) {
  Lane lane = instruction.lane;
  Clock clock = carriedBy(lane);
  for (size_t peer : peersOf(lane.member)) {
    auto &[pending, waits] = channel(peer, lane.member, flag);
    join(clock, pending.front().second);
    pending.pop_front();
    waits.emplace_back(instruction.site, clock[lane.number()]);
    if (std::ssize(waits) > kMostCrossSets)
      waits.pop_front();
  }
  gates[lane.member].push_back(clock);
}

void Ordering::endCore(const std::array<Site, kMembers> &ends) {
  for (size_t member = 0; member < kMembers; ++member) {
    for (FlagState &state : flags[member]) {
      if (state.isSet)
        throw Fault{state.site,
                    fmt::format("leftover flag: nothing waits for {}",
                                describe(state.flag))};
      state.cleared = 0;
    }
    for (size_t peer : peersOf(member))
      for (CrossFlag flag{0}; flag.id < kCrossFlagIds; ++flag.id) {
        auto &[pending, waits] = channel(peer, member, flag);
        if (!pending.empty())
          throw Fault{
              pending.back().first,
              fmt::format(
                  "race on {}: the set at {} is left over when the other "
                  "core ends at {}, and would release the next program",
                  describe(flag), describe(pending.back().first),
                  describe(ends[member]))};
        waits.clear();
      }
    gates[member].clear();
  }
  passed = {};
}

} // namespace fractile::runtime::cube
