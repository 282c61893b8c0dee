//===- Interrupts.h - Lets the host stop a long emulation -----------------===//

#ifndef FRACTILE_RUNTIME_CUBE_ISA_INTERRUPTS_H
#define FRACTILE_RUNTIME_CUBE_ISA_INTERRUPTS_H

#include <chrono>
#include <cstdint>

namespace fractile::runtime::cube {

/// Thrown inside the emulator, as a `Fault` is.
struct Interrupted {};

/// Set once, by a host that has signals to attend to. It says whether to stop.
inline bool (*isInterrupted)() = nullptr;

/// Asks the host a few times a second.
class InterruptPoll {
public:
  void step() {
    if (++steps % kStepsPerLook != 0 || isInterrupted == nullptr ||
        Clock::now() < due)
      return;
    due = Clock::now() + kPeriod;
    if (isInterrupted())
      throw Interrupted{};
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr uint64_t kStepsPerLook = 64;
  static constexpr std::chrono::milliseconds kPeriod{50};

  uint64_t steps = 0;
  Clock::time_point due = Clock::now() + kPeriod;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_ISA_INTERRUPTS_H
