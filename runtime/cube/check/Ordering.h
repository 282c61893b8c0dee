//===- Ordering.h - What flags and barriers really order --------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_CHECK_ORDERING_H
#define FRACTILE_RUNTIME_CUBE_CHECK_ORDERING_H

#include "runtime/cube/isa/Instructions.h"

#include <deque>
#include <vector>

namespace fractile::runtime::cube {

/// The flags of one block, and a vector clock for each of its lanes. Times
/// count instructions across the whole launch; they say nothing of cycles.
/// Methods throw `Fault`.
class Ordering {
public:
  /// The time of the next instruction, on whichever lane.
  int64_t tick() { return ++now; }

  /// Whether what `earlier` ran at `time` has surely finished when `lane`
  /// starts its next instruction.
  bool hasFinished(Lane earlier, int64_t time, Lane lane) const {
    return time <= finished[lane.number()][earlier.number()];
  }

  /// Orders the lane after the waits for cross-core flags that precede it.
  void begin(const Instruction &instruction);

  bool isSet(size_t member, const Flag &flag) const {
    return flags[member][flag.number()].isSet;
  }
  bool isSet(size_t member, const CrossFlag &flag) const;

  void execute(const Instruction &instruction, const SetFlag &flag);
  void execute(const Instruction &instruction, const SetCrossFlag &flag);
  void execute(const Instruction &instruction, const Barrier &barrier);
  /// The flag is set.
  void execute(const Instruction &instruction, const WaitFlag &flag);
  void execute(const Instruction &instruction, const WaitCrossFlag &flag);

  /// `ends` are the last instruction of each member.
  void endCore(const std::array<Site, kMembers> &ends);

private:
  using Clock = std::array<int64_t, kLanes>;

  struct FlagState {
    bool isSet = false;
    Flag flag{};
    Site site{};
    /// What had finished when it was set.
    Clock carried{};
    /// The time of the wait that cleared it.
    int64_t cleared = 0;
  };

  /// A cross-core flag, from one member to another.
  struct Channel {
    /// The sets that no wait has taken.
    std::deque<std::pair<Site, Clock>> pending;
    /// The latest waits, and their times.
    std::deque<std::pair<Site, int64_t>> waits;
  };

  Clock carriedBy(Lane lane);
  Channel &channel(size_t from, size_t to, const CrossFlag &flag);

  int64_t now = 0;
  std::array<Clock, kLanes> finished{};
  std::array<std::array<FlagState, kFlags>, kMembers> flags{};
  /// By the vector core, by whether it sets, and by id.
  std::array<std::array<std::array<Channel, kCrossFlagIds>, 2>, kHalvesOfBlock>
      channels;
  /// What had finished at each cross-core wait of a member, and how many of
  /// those each lane has passed.
  std::array<std::vector<Clock>, kMembers> gates;
  std::array<size_t, kLanes> passed{};
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_CHECK_ORDERING_H
