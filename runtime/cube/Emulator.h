//===- Emulator.h - Runs the instructions of one launch ---------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATOR_H
#define FRACTILE_RUNTIME_CUBE_EMULATOR_H

#include "runtime/cube/Footprint.h"
#include "runtime/cube/emulate/Datapath.h"
#include "runtime/cube/isa/Interrupts.h"
#include "runtime/cube/scalar/ScalarUnit.h"
#include "runtime/cube/timing/Timeline.h"
#include "runtime/launch/Launch.h"

namespace fractile::runtime::cube {

/// Takes each core's program in turn, or those of a block's cores interleaved.
/// An instruction runs as soon as no flag holds its core or its pipe, and goes
/// to three parts that know nothing of each other: the checker, the datapath
/// and the timeline.
class Emulator : public Device {
public:
  Emulator(const Chip &chip, const LaunchOptions &options);

  std::optional<Failure> issue(void *words) override;

  /// The options asked for one.
  Profile finishProfile();

private:
  void accept(Instruction &instruction);
  void beginCore();
  void endCore();
  [[noreturn]] void reportDeadlock() const;
  bool isHeld(const Instruction &instruction) const;
  /// Hands an instruction that its core has reached to its pipe.
  void dispatch(const Instruction &instruction);
  void resume();
  void execute(const Instruction &instruction);

  const Chip &chip;
  InterruptPoll interrupts;
  Ordering ordering;
  ScalarUnit scalars;
  std::optional<Checker> checker;
  Footprint footprint;
  std::optional<Datapath> datapath;
  std::optional<Timeline> timeline;

  Unit unit = Unit::Cube;
  int64_t core = 0;
  /// For each member, its last instruction and its cross-core waits so far.
  std::array<Site, kMembers> latest{};
  std::array<size_t, kMembers> gates{};
  /// What a cross-core flag holds of each member, and a flag of each lane.
  std::array<std::deque<Instruction>, kMembers> stalled;
  std::array<std::deque<Instruction>, kLanes> held;
  size_t waiting = 0;
};

/// As `launch`, on an emulator of `chip`.
Outcome emulate(const Chip &chip, const Signature &signature, Entry entry,
                std::span<Argument> arguments, LaunchOptions options);

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATOR_H
