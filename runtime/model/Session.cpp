//===- Session.cpp - A model's state, and its calls -----------------------===//

#include "runtime/model/Session.h"

#include "runtime/threads/ThreadPool.h"

#include <algorithm>
#include <chrono>
#include <fmt/format.h>

namespace fractile::runtime::model {

static std::byte *asBytes(const void *memory) {
  return static_cast<std::byte *>(const_cast<void *>(memory));
}

Session::Session(const Schedule &schedule,
                 std::span<const void *const> constants)
    : schedule(schedule), constants(constants) {
  for (auto [home, index, bytes] : schedule.buffers) {
    std::byte *&address = addresses.emplace_back();
    if (home == Buffer::Constant)
      address = asBytes(constants[index]);
    if (home != Buffer::State)
      continue;
    address = state.emplace_back(allocate(schedule.sizes[bytes].a)).get();
    if (address == nullptr)
      throw std::bad_alloc();
  }
  for (const Step &step : schedule.steps)
    arguments.resize(std::max(arguments.size(), step.arguments.size()));
  reset();
}

void Session::reset() {
  std::scoped_lock lock(turn);
  for (size_t i = 0; i < addresses.size(); ++i) {
    auto [home, index, bytes] = schedule.buffers[i];
    if (home == Buffer::State && index < 0)
      std::fill_n(addresses[i], schedule.sizes[bytes].a, std::byte{});
    else if (home == Buffer::State)
      std::copy_n(asBytes(constants[index]), schedule.sizes[bytes].a,
                  addresses[i]);
  }
}

void Session::trim() {
  constexpr int64_t mostKept = 1 << 20;
  if (std::unique_lock lock(turn, std::try_to_lock);
      lock && arenaBytes > mostKept)
    arena.reset();
}

ArenaPlan Session::plan(std::span<const int64_t> values) const {
  // No machine has more, and the sums of many stay in range.
  constexpr int64_t most = int64_t{1} << 46;
  std::vector<Life> lives(schedule.buffers.size());
  for (int64_t now = 0; now < std::ssize(schedule.steps); ++now)
    for (const View &view : schedule.steps[now].arguments)
      if (const Buffer &buffer = schedule.buffers[view.buffer];
          buffer.home == Buffer::Arena)
        lives[view.buffer] = {
            std::clamp<int64_t>(values[buffer.bytes], 0, most),
            std::min(lives[view.buffer].first, now), now};
  return planArena(lives);
}

std::optional<ArenaPlan>
Session::planFor(std::span<const Argument> inputs) const {
  std::vector<int64_t> values;
  if (evaluateSizes(schedule, inputs, values))
    return std::nullopt;
  return plan(values);
}

void Session::describe(const View &view, Argument &argument) const {
  argument.data = addresses[view.buffer] + sizes[view.offset];
  argument.dtype = view.dtype;
  argument.rank = static_cast<int32_t>(view.sizes.size());
  argument.writable = true;
  for (int32_t axis = 0; axis < argument.rank; ++axis) {
    argument.sizes[axis] = sizes[view.sizes[axis]];
    argument.strides[axis] = sizes[view.strides[axis]];
  }
}

static void copyElements(const Argument &from, const Argument &to,
                         int32_t axis = 0, int64_t source = 0,
                         int64_t dest = 0) {
  if (axis == from.rank) {
    std::copy_n(asBytes(from.data) + source, byteSize(from.dtype),
                asBytes(to.data) + dest);
    return;
  }
  for (int64_t i = 0; i < from.sizes[axis]; ++i)
    copyElements(from, to, axis + 1, source + i * from.strides[axis],
                 dest + i * to.strides[axis]);
}

static Failure noMemory() {
  return {Status::NoMemory, "there is no memory for the model's values"};
}

std::optional<Failure> Session::prepare(std::span<Argument> inputs,
                                        std::vector<Memory> &copies) {
  std::span parameters = schedule.signature.parameters;
  if (std::optional<Failure> failure =
          admit(schedule.signature, inputs, copies))
    return failure;
  // A kernel reads such an input as it was, but a module would see its writes.
  if (!copies.empty())
    return Failure{Status::BadArgument,
                   "the model writes to an argument that shares memory with "
                   "another; pass a copy"};
  if (std::optional<std::string> problem =
          evaluateSizes(schedule, inputs, sizes))
    return Failure{Status::BadArgument, *problem};
  if (sizes != planned || !arena) {
    ArenaPlan now = plan(sizes);
    if (now.bytes > arenaBytes || !arena) {
      arena.reset();
      arena = allocate(arenaBytes = now.bytes);
    }
    if (!arena)
      return noMemory();
    for (size_t i = 0; i < addresses.size(); ++i)
      if (schedule.buffers[i].home == Buffer::Arena)
        addresses[i] = arena.get() + now.offsets[i];
    planned = sizes;
  }
  for (size_t i = 0; i < addresses.size(); ++i)
    if (schedule.buffers[i].home == Buffer::Number)
      addresses[i] = asBytes(&sizes[schedule.buffers[i].index]);

  for (size_t i = 0; i < inputs.size(); ++i) {
    const View &view = schedule.inputs[i];
    addresses[view.buffer] = asBytes(inputs[i].data);
    Argument wanted;
    describe(view, wanted);
    bool fits = true;
    for (int32_t axis = 0; axis < wanted.rank; ++axis)
      fits &= wanted.sizes[axis] <= 1 ||
              wanted.strides[axis] == inputs[i].strides[axis];
    if (fits || std::count(wanted.sizes.begin(),
                           wanted.sizes.begin() + wanted.rank, 0) > 0)
      continue;
    if (parameters[i].written)
      return Failure{Status::BadArgument,
                     fmt::format("the model writes to argument '{}', which "
                                 "must have the strides of its example",
                                 parameters[i].name)};
    wanted.data = addresses[view.buffer] =
        copies
            .emplace_back(allocate(sizes[schedule.buffers[view.buffer].bytes]))
            .get();
    if (wanted.data == nullptr)
      return noMemory();
    copyElements(inputs[i], wanted);
  }
  return std::nullopt;
}

bool Session::allocateOutputs(Outcome &outcome, ResultAllocator *allocator) {
  for (const View &view : schedule.outputs) {
    NewArray &array = outcome.results.emplace_back();
    for (SizeId size : view.sizes)
      array.sizes.push_back(sizes[size]);
    if (allocator == nullptr)
      array.memory = allocate(sizes[schedule.buffers[view.buffer].bytes]);
    addresses[view.buffer] =
        allocator == nullptr ? array.memory.get()
                             : asBytes(allocator->allocate(
                                   outcome.results.size() - 1, array.sizes));
    if (addresses[view.buffer] == nullptr)
      return false;
  }
  return true;
}

std::optional<Failure> Session::runStep(size_t number, const Runner &run) {
  const Step &step = schedule.steps[number];
  for (size_t i = 0; i < step.arguments.size(); ++i)
    describe(step.arguments[i], arguments[i]);
  std::optional<Failure> failure =
      run(number, {arguments.data(), step.arguments.size()}).failure;
  if (failure)
    return Failure{failure->status,
                   fmt::format("{}: {}", step.label, failure->message)};
  return std::nullopt;
}

std::optional<Failure> Session::runSteps(const Runner &run, double *seconds) {
  using Clock = std::chrono::steady_clock;
  ThreadPool::Vigil awake;
  const std::vector<Step> &steps = schedule.steps;
  for (size_t number = 0; number < steps.size() && !steps[number].undoes;
       ++number) {
    Clock::time_point start =
        seconds != nullptr ? Clock::now() : Clock::time_point();
    if (std::optional<Failure> failure = runStep(number, run)) {
      for (size_t last = steps.size() - 1; steps[last].undoes; --last)
        if (steps[last].undoes <= static_cast<int>(number))
          runStep(last, run);
      return failure;
    }
    if (seconds != nullptr)
      seconds[number] =
          std::chrono::duration<double>(Clock::now() - start).count();
  }
  return std::nullopt;
}

Outcome Session::call(std::span<Argument> inputs, const Runner &run,
                      const CallOptions &options) {
  std::unique_lock lock(turn, std::try_to_lock);
  if (!lock && state.empty())
    return Session(schedule, constants).call(inputs, run, options);
  if (!lock)
    lock.lock();
  std::vector<Memory> copies;
  Outcome outcome{prepare(inputs, copies), {}};
  if (!outcome.failure)
    outcome.failure = allocateOutputs(outcome, options.allocator)
                          ? runSteps(run, options.seconds)
                          : noMemory();
  return outcome;
}

} // namespace fractile::runtime::model
