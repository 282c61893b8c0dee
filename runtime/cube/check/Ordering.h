//===- Ordering.h - What flags and barriers really order --------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_CHECK_ORDERING_H
#define FRACTILE_RUNTIME_CUBE_CHECK_ORDERING_H

#include "runtime/cube/isa/Instructions.h"

namespace fractile::runtime::cube {

/// The flags of one core, and a vector clock for each of its pipes. Times count
/// instructions across the whole launch; they say nothing of cycles.
class Ordering {
public:
  /// The time of the next instruction, on whichever pipe.
  int64_t tick() { return ++now; }

  /// Whether what `earlier` ran at `time` has surely finished when `pipe`
  /// starts its next instruction.
  bool hasFinished(Pipe earlier, int64_t time, Pipe pipe) const {
    return time <= finished[pipe][earlier];
  }

  bool isSet(const Flag &flag) const { return flags[flag.number()].isSet; }

  /// These throw `Fault`.
  void set(const Flag &flag, Site site);
  void endCore();

  /// The flag is set.
  void wait(const Flag &flag);
  void barrier(Pipe pipe) { finished[pipe][pipe] = tick(); }

private:
  using Clock = ByPipe<int64_t>;

  struct FlagState {
    bool isSet = false;
    Flag flag{};
    Site site{};
    /// What had finished when it was set.
    Clock carried{};
    /// The time of the wait that cleared it.
    int64_t cleared = 0;
  };

  int64_t now = 0;
  ByPipe<Clock> finished{};
  std::array<FlagState, kFlags> flags{};
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_CHECK_ORDERING_H
