//===- Session.h - A model's state, and its calls ---------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_MODEL_SESSION_H
#define FRACTILE_RUNTIME_MODEL_SESSION_H

#include "runtime/launch/Launch.h"
#include "runtime/model/Arena.h"
#include "runtime/model/Schedule.h"

#include <functional>
#include <mutex>

namespace fractile::runtime::model {

/// Runs the kernel of the step with this number.
using Runner = std::function<Outcome(size_t, std::span<Argument>)>;

struct CallOptions {
  ResultAllocator *allocator = nullptr;
  /// Receives the time of each step.
  double *seconds = nullptr;
};

/// Any thread may call it. With state, the calls take turns.
class Session {
public:
  /// Both outlive it. It throws `std::bad_alloc` if there is no room for the
  /// state.
  Session(const Schedule &schedule, std::span<const void *const> constants);

  /// A call that fails leaves the state as it was.
  Outcome call(std::span<Argument> inputs, const Runner &run,
               const CallOptions &options);

  /// Gives the state its first values.
  void reset();

  /// Frees a large arena until the next call, unless a call is using it.
  void trim();

  /// For inputs of these sizes, if they will do.
  std::optional<ArenaPlan> planFor(std::span<const Argument> inputs) const;

private:
  ArenaPlan plan(std::span<const int64_t> values) const;
  std::optional<Failure> prepare(std::span<Argument> inputs,
                                 std::vector<Memory> &copies);
  bool allocateOutputs(Outcome &outcome, ResultAllocator *allocator);
  void describe(const View &view, Argument &argument) const;
  std::optional<Failure> runStep(size_t number, const Runner &run);
  std::optional<Failure> runSteps(const Runner &run, double *seconds);

  const Schedule &schedule;
  std::span<const void *const> constants;
  std::mutex turn;
  std::vector<Memory> state;
  /// The sizes of this call, and those that the arena was last planned for.
  std::vector<int64_t> sizes, planned;
  Memory arena;
  int64_t arenaBytes = 0;
  /// Of each buffer.
  std::vector<std::byte *> addresses;
  std::vector<Argument> arguments;
};

} // namespace fractile::runtime::model

#endif // FRACTILE_RUNTIME_MODEL_SESSION_H
