//===- Timeline.h - The cycle model -----------------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_TIMELINE_H
#define FRACTILE_RUNTIME_CUBE_TIMING_TIMELINE_H

#include "runtime/cube/isa/Instructions.h"
#include "runtime/cube/timing/Profile.h"
#include "runtime/cube/timing/SharedMemory.h"

#include <bitset>
#include <deque>
#include <map>
#include <queue>

namespace fractile::runtime::cube {

/// Records a phase's instructions, core by core, and then plays all the cores
/// together. Each pipe runs its own in order, as soon as its flags allow.
class Timeline {
public:
  explicit Timeline(const Chip &chip);

  void beginCore();
  /// The instruction is one that a pipe runs, and the program has no deadlock.
  void record(const Instruction &instruction);
  void endPhase(Unit unit);

  Profile finish();

private:
  struct Event {
    enum class Kind : uint8_t { Set, Wait, Barrier, Work, Read, Write };
    Kind kind;
    /// The flag, or the entry in the profile's lines.
    uint32_t number = 0;
    float cycles = 0;
  };

  /// What a `Read` or `Write` moves.
  struct Tile {
    uint64_t identity;
    int64_t bytes;
  };

  struct PipeState {
    std::deque<Event> events;
    std::deque<Tile> tiles;
    double free = 0;
    /// When its last work ended, unless a barrier has drained it since.
    double warmUntil = -1;
    bool awaitsMemory = false;
  };

  struct Core {
    ByPipe<PipeState> pipes;
    std::bitset<kFlags> isSet;
    std::array<double, kFlags> setAt;
    bool keepsSpans = false;
  };

  using Request = std::tuple<double, size_t, Pipe>;

  uint32_t lineOf(const Instruction &instruction);
  template <typename Work>
  void recordWork(const Instruction &instruction, const Work &work,
                  Event::Kind kind);
  void advance(size_t core);
  bool step(size_t core, Pipe pipe);
  void retire(size_t core, Pipe pipe, double end);

  const Chip &chip;
  SharedMemory memory;
  Profile profile;
  std::map<std::tuple<const char *, int64_t, size_t, Space, Space>, uint32_t>
      lines;
  ByPipe<std::bitset<256>> active{};

  Unit unit = Unit::Cube;
  bool hasRun = false;
  int64_t recorded = 0;
  std::deque<Core> cores;
  /// Transfers that wait their turn at the shared memory, earliest first.
  std::priority_queue<Request, std::vector<Request>, std::greater<>> requests;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_TIMELINE_H
