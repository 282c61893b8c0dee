//===- Emulator.h - Runs the instructions of one launch ---------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATOR_H
#define FRACTILE_RUNTIME_CUBE_EMULATOR_H

#include "runtime/cube/check/Checker.h"
#include "runtime/cube/emulate/Datapath.h"
#include "runtime/cube/isa/Interrupts.h"
#include "runtime/cube/timing/Timeline.h"
#include "runtime/launch/Launch.h"

namespace fractile::runtime::cube {

/// Takes each core's program in turn. An instruction runs as soon as its pipe
/// is not held by a flag, and goes to three parts that know nothing of each
/// other: the checker, the datapath and the timeline.
class Emulator : public Device {
public:
  Emulator(const Chip &chip, const LaunchOptions &options);

  std::optional<Failure> issue(const void *words) override;

  /// The options asked for one.
  Profile finishProfile();

private:
  void accept(const Instruction &instruction);
  void beginCore();
  void endCore();
  bool isHeld(const Instruction &instruction) const;
  void resumeHeldPipes();
  void execute(const Instruction &instruction);
  void use(const Region &region, Checker::Use how, bool mustBeWritten);
  void use(const Rows &buffer, int64_t rows, int64_t columns, Checker::Use how,
           bool mustBeWritten);
  /// Each makes the uses of one kind of instruction.
  void useOperands(const Copy &copy);
  void useOperands(const Unfold &unfold);
  void useOperands(const Fill &fill);
  void useOperands(const Iota &iota);
  void useOperands(const Apply &apply);
  void useOperands(const Reduce &reduce);
  void useOperands(const Mmad &mmad);

  const Chip &chip;
  InterruptPoll interrupts;
  Ordering ordering;
  std::optional<Checker> checker;
  std::optional<Datapath> datapath;
  std::optional<Timeline> timeline;

  Unit unit = Unit::Cube;
  int64_t core = 0;
  Site site{};
  ByPipe<std::deque<Instruction>> held;
  /// The end of what this core, and any core, has used of each buffer.
  BySpace<int64_t> used{};
  BySpace<int64_t> peak{};
};

/// As `launch`, on an emulator of `chip`.
Outcome emulate(const Chip &chip, const Signature &signature, Entry entry,
                std::span<Argument> arguments, LaunchOptions options);

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATOR_H
