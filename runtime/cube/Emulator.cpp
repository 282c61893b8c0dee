//===- Emulator.cpp - Runs the instructions of one launch -----------------===//

#include "runtime/cube/Emulator.h"

#include "runtime/cube/isa/Fault.h"

#include <algorithm>
#include <cstring>
#include <fmt/ranges.h>

namespace fractile::runtime::cube {

using Use = Checker::Use;

Emulator::Emulator(const Chip &chip, const LaunchOptions &options)
    : chip(chip) {
  if (options.compute) {
    checker.emplace(chip, ordering);
    datapath.emplace(chip);
  }
  if (options.profile)
    timeline.emplace(chip);
}

template <size_t Index = 0>
static void decode(Operation &operation, Opcode opcode, const void *payload) {
  if constexpr (Index < std::variant_size_v<Operation>) {
    if (static_cast<size_t>(opcode) != Index)
      return decode<Index + 1>(operation, opcode, payload);
    using Payload = std::variant_alternative_t<Index, Operation>;
    Payload &decoded = operation.emplace<Index>();
    if constexpr (!std::is_empty_v<Payload>)
      std::memcpy(&decoded, payload, sizeof(Payload));
  }
}

std::optional<Failure> Emulator::issue(const void *words) {
  const auto *header = static_cast<const Header *>(words);
  Instruction instruction{header->site, header->pipe, {}};
  decode(instruction.operation, header->opcode, header + 1);
  try {
    interrupts.step();
    accept(instruction);
  } catch (const Interrupted &) {
    return Failure{Status::Interrupted, "interrupted"};
  } catch (const Fault &fault) {
    return Failure{Status::CubeFault, fault.message, fault.site.file,
                   static_cast<int>(fault.site.line)};
  } catch (const std::bad_alloc &) {
    return Failure{Status::NoMemory, "the emulator ran out of memory"};
  }
  return std::nullopt;
}

static const Flag *flagOf(const Instruction &instruction) {
  if (const auto *set = std::get_if<SetFlag>(&instruction.operation))
    return set;
  return std::get_if<WaitFlag>(&instruction.operation);
}

void Emulator::accept(const Instruction &instruction) {
  const Operation &operation = instruction.operation;
  if (const Flag *flag = flagOf(instruction);
      flag && (flag->id < 0 || flag->id >= kFlagIds))
    throw Fault{instruction.site, "there is no " + describe(*flag)};

  if (const auto *phase = std::get_if<BeginPhase>(&operation)) {
    unit = phase->unit;
    core = 0;
    if (checker)
      checker->beginPhase();
    beginCore();
  } else if (std::holds_alternative<EndCore>(operation)) {
    endCore();
    ++core;
    beginCore();
  } else if (std::holds_alternative<EndPhase>(operation)) {
    if (timeline)
      timeline->endPhase(unit);
  } else if (!held[instruction.pipe].empty() || isHeld(instruction)) {
    held[instruction.pipe].push_back(instruction);
  } else {
    execute(instruction);
    if (std::holds_alternative<SetFlag>(operation))
      resumeHeldPipes();
  }
}

void Emulator::beginCore() {
  if (checker)
    checker->beginCore(core);
  if (timeline)
    timeline->beginCore();
}

void Emulator::endCore() {
  std::vector<std::string> waits;
  for (const std::deque<Instruction> &pipe : held)
    if (!pipe.empty()) {
      site = pipe.front().site;
      waits.push_back(fmt::format("the wait at {} for {}", describe(site),
                                  describe(*flagOf(pipe.front()))));
    }
  if (!waits.empty())
    throw Fault{site, fmt::format("deadlock on core {}: nothing ends {}", core,
                                  fmt::join(waits, ", or "))};
  ordering.endCore();
  if (datapath)
    datapath->poison(used);
  std::ranges::transform(peak, used, peak.begin(), std::ranges::max);
  used = {};
}

bool Emulator::isHeld(const Instruction &instruction) const {
  const auto *wait = std::get_if<WaitFlag>(&instruction.operation);
  return wait != nullptr && !ordering.isSet(*wait);
}

void Emulator::resumeHeldPipes() {
  for (bool moved = true; moved;) {
    moved = false;
    for (std::deque<Instruction> &pipe : held)
      for (; !pipe.empty() && !isHeld(pipe.front()); pipe.pop_front()) {
        execute(pipe.front());
        moved = true;
      }
  }
}

void Emulator::use(const Region &region, Use how, bool mustBeWritten) {
  const Window &window = region.window;
  std::string_view name = kSpaceNames[window.space];
  if (region.rows < 0 || region.columns < 0)
    throw Fault{site,
                fmt::format("a negative size is out of range in {}", name)};
  if (region.rows == 0 || region.columns == 0)
    return;
  if (window.space != Space::GM) {
    std::array counts{region.rows, region.columns};
    for (size_t axis = 0; axis < 2; ++axis)
      if (int64_t first = window.runs[axis].first;
          first < 0 || first + counts[axis] > window.extra[axis])
        throw Fault{site, fmt::format("indices {} to {} are out of range for a "
                                      "{} x {} tile in {}",
                                      first, first + counts[axis] - 1,
                                      window.extra[0], window.extra[1], name)};
    int64_t end =
        window.offset + bytesOf({window, window.extra[0], window.extra[1]});
    if (window.offset < 0 || end > chip.bytes[window.space])
      throw Fault{site, fmt::format("bytes {} to {} are out of range for {}",
                                    window.offset, end - 1, name)};
    used[window.space] = std::max(used[window.space], end);
  }
  if (checker)
    checker->touch(region, how, mustBeWritten);
}

void Emulator::use(const Rows &buffer, int64_t rows, int64_t columns, Use how,
                   bool mustBeWritten) {
  if (buffer)
    use(whole(buffer.window(), rows, columns), how, mustBeWritten);
}

void Emulator::useOperands(const Copy &copy) {
  use(readOf(copy), Use::Read, true);
  use(copy.scales, 1, copy.columns, Use::Read, true);
  use(copy.offsets, 1, copy.columns, Use::Read, true);
  use(whole(copy.dest, copy.rows, copy.columns),
      copy.adds != 0 ? Use::Add : Use::Write, copy.adds != 0);
}

void Emulator::useOperands(const Unfold &unfold) {
  constexpr int64_t most = 1 << 30;
  auto require = [&](int64_t least, std::initializer_list<int64_t> fields) {
    for (int64_t field : fields)
      if (field < least || field > most)
        throw Fault{site,
                    fmt::format("{} is out of range for an unfold", field)};
  };
  require(1, {unfold.across, unfold.steps[0], unfold.steps[1]});
  require(0, {unfold.firstPixel, unfold.pixels, unfold.channels,
              unfold.sizes[0], unfold.sizes[1]});
  require(-most, {unfold.corner[0], unfold.corner[1]});
  use(readOf(unfold), Use::Read, true);
  use(writeOf(unfold), Use::Write, false);
}

void Emulator::useOperands(const Fill &fill) {
  use(whole(fill.dest, fill.rows, fill.columns), Use::Write, false);
}

void Emulator::useOperands(const Iota &iota) {
  use(iota.dest, iota.rows, iota.columns, Use::Write, false);
}

void Emulator::useOperands(const Apply &apply) {
  for (const Rows &input : apply.inputs)
    use(input, apply.rows, apply.columns, Use::Read, true);
  use(apply.dest, apply.rows, apply.columns, Use::Write, false);
}

void Emulator::useOperands(const Reduce &reduce) {
  use(reduce.source, reduce.rows, reduce.columns, Use::Read, true);
  use(reduce.acc, reduce.axis == 0 ? 1 : reduce.rows,
      reduce.axis == 1 ? 1 : reduce.columns, Use::Write, true);
}

void Emulator::useOperands(const Mmad &mmad) {
  Region sums = whole(mmad.acc, mmad.m, mmad.n);
  bool isWide = sums.rows * sums.columns >=
                kSelfOrderingFractals * kFractalRows * kFractalRows;
  use(whole(mmad.lhs, mmad.m, mmad.k), Use::Read, true);
  use(whole(mmad.rhs, mmad.k, mmad.n), Use::Read, true);
  if (mmad.accumulates == 0)
    use(mmad.bias, 1, mmad.n, Use::Read, true);
  use(sums, isWide ? Use::WideMmad : Use::Write, mmad.accumulates != 0);
}

void Emulator::execute(const Instruction &instruction) {
  site = instruction.site;
  if (checker)
    checker->beginInstruction(instruction);
  std::visit(
      [&]<typename Kind>(const Kind &operation) {
        if constexpr (std::is_same_v<Kind, SetFlag>) {
          ordering.set(operation, site);
        } else if constexpr (std::is_same_v<Kind, WaitFlag>) {
          ordering.wait(operation);
        } else if constexpr (kIsWork<Kind>) {
          useOperands(operation);
          if (datapath)
            datapath->execute(operation);
        } else {
          ordering.barrier(instruction.pipe);
        }
      },
      instruction.operation);
  if (timeline)
    timeline->record(instruction);
}

Profile Emulator::finishProfile() {
  Profile profile = timeline->finish();
  profile.peakBytes = peak;
  return profile;
}

Outcome emulate(const Chip &chip, const Signature &signature, Entry entry,
                std::span<Argument> arguments, LaunchOptions options) {
  auto emulator = std::make_unique<Emulator>(chip, options);
  options.device = emulator.get();
  Outcome outcome = launch(signature, entry, arguments, options);
  if (!outcome.failure && options.profile)
    outcome.report = std::make_unique<Profile>(emulator->finishProfile());
  return outcome;
}

} // namespace fractile::runtime::cube
