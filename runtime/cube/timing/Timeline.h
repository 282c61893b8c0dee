//===- Timeline.h - The cycle model -----------------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_TIMELINE_H
#define FRACTILE_RUNTIME_CUBE_TIMING_TIMELINE_H

#include "runtime/cube/isa/Instructions.h"
#include "runtime/cube/timing/SharedMemory.h"
#include "runtime/cube/timing/SpanLog.h"

#include <bitset>
#include <deque>
#include <map>
#include <queue>

namespace fractile::runtime::cube {

/// Records a phase's instructions, block by block, and then plays all the cores
/// together. Each pipe runs its own in order, as soon as its flags allow.
class Timeline {
public:
  explicit Timeline(const Chip &chip);

  void beginPhase(Unit phaseUnit) { unit = phaseUnit; }
  void beginCore();
  /// The instruction is one that a pipe runs, and the program has no deadlock.
  void record(const Instruction &instruction);
  void endPhase();

  Profile finish();

private:
  /// A phase may have hundreds of millions.
  struct Event {
    enum Kind : uint8_t {
      Set,
      Wait,
      SetCross,
      WaitCross,
      /// The lane goes on once its core has passed so many cross-core waits.
      Gate,
      Barrier,
      Work,
      Transfer
    };
    Kind kind : 3;
    /// The flag, the count, or the entry in `works`.
    uint32_t number : 29 = 0;
  };

  struct Work {
    /// The entry in the profile's lines.
    uint32_t line;
    float cycles;
    auto operator<=>(const Work &) const = default;
  };

  struct PipeState {
    std::deque<Event> events;
    std::deque<SharedMemory::Transfer> transfers;
    size_t gates = 0;
    double free = 0;
    /// When its last work ended, unless a barrier has drained it since.
    double warmUntil = -1;
    bool awaitsMemory = false;
  };

  struct Member {
    ByPipe<PipeState> pipes;
    std::bitset<kFlags> isSet;
    std::array<double, kFlags> setAt;
    /// When each peer's sets of each cross-core flag reach it.
    std::map<std::pair<size_t, uint32_t>, std::deque<double>> arrivals;
    /// When it passed each of its cross-core waits.
    std::vector<double> gates;
    bool hasWorked = false;
  };
  using Block = std::array<Member, kMembers>;

  /// A time, a block, and the number of a lane.
  using Request = std::tuple<double, size_t, size_t>;

  uint32_t lineOf(const Instruction &instruction);
  template <typename Kind>
  Event eventOf(const Instruction &instruction, const Kind &work);
  void advance(size_t block);
  bool step(size_t block, Lane lane);
  static bool passGate(Member &member, Lane lane, uint32_t flag);
  void retire(size_t block, Lane lane, double end);

  SharedMemory memory;
  SpanLog spans;
  Profile profile;
  std::map<std::tuple<int64_t, size_t, Space, Space, Unit, const char *>,
           uint32_t>
      lines;
  std::map<Work, uint32_t> workNumbers;
  std::vector<Work> works;

  Unit unit = Unit::Cube;
  int64_t recorded = 0;
  std::deque<Block> blocks;
  /// Transfers that wait their turn at the shared memory, earliest first.
  std::priority_queue<Request, std::vector<Request>, std::greater<>> requests;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_TIMELINE_H
