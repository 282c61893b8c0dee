//===- Emulator.cpp - Runs the instructions of one launch -----------------===//

#include "runtime/cube/Emulator.h"

#include "runtime/cube/isa/Fault.h"

#include <algorithm>
#include <cstring>
#include <fmt/ranges.h>

namespace fractile::runtime::cube {

Emulator::Emulator(const Chip &chip, const LaunchOptions &options)
    : chip(chip),
      footprint(chip,
                options.compute ? &checker.emplace(chip, ordering) : nullptr) {
  if (options.compute)
    datapath.emplace(chip);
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

std::optional<Failure> Emulator::issue(void *words) {
  Header header = *static_cast<const Header *>(words);
  Instruction instruction{header.site, {header.member, header.pipe}, {}};
  decode(instruction.operation, header.opcode,
         static_cast<Header *>(words) + 1);
  try {
    interrupts.step();
    std::visit(
        [&]<typename Kind>(const Kind &operation) {
          if constexpr (std::is_base_of_v<Scalar, Kind>)
            scalars.serve(
                header, operation,
                ScalarUnit::Answers(static_cast<int64_t *>(words), kMostWords));
          else
            accept(instruction);
        },
        instruction.operation);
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

void Emulator::accept(Instruction &instruction) {
  const Operation &operation = instruction.operation;
  if (const Flag *flag = flagOf(instruction);
      flag && (flag->id < 0 || flag->id >= chip.flagIds))
    throw Fault{instruction.site, "there is no " + describe(*flag)};

  if (const auto *phase = std::get_if<BeginPhase>(&operation)) {
    unit = chip.isOneCore ? Unit::Cube : phase->unit;
    core = 0;
    latest.fill(instruction.site);
    scalars.beginPhase(phase->cores);
    if (checker)
      checker->beginPhase(unit);
    if (timeline)
      timeline->beginPhase(unit);
    beginCore();
  } else if (std::holds_alternative<EndCore>(operation)) {
    endCore();
    ++core;
    beginCore();
  } else if (std::holds_alternative<EndPhase>(operation)) {
    if (timeline)
      timeline->endPhase();
  } else {
    size_t member = instruction.lane.member;
    bool isGate = std::holds_alternative<WaitCrossFlag>(operation);
    latest[member] = instruction.site;
    instruction.gates = gates[member];
    gates[member] += isGate ? 1 : 0;
    if (!stalled[member].empty() || (isGate && isHeld(instruction))) {
      stalled[member].push_back(instruction);
      ++waiting;
      return;
    }
    dispatch(instruction);
    if (waiting > 0 && (std::holds_alternative<SetFlag>(operation) ||
                        std::holds_alternative<SetCrossFlag>(operation)))
      resume();
  }
}

void Emulator::beginCore() {
  gates = {};
  scalars.beginCore(core);
  if (checker)
    checker->beginCore(core);
  if (timeline)
    timeline->beginCore();
}

void Emulator::reportDeadlock() const {
  Site site{};
  std::vector<std::string> waits;
  for (const std::deque<Instruction> &pipe : held)
    if (!pipe.empty()) {
      site = pipe.front().site;
      waits.push_back(fmt::format("the wait at {} for {}", describe(site),
                                  describe(*flagOf(pipe.front()))));
    }
  for (size_t member = 0; member < kMembers; ++member) {
    if (stalled[member].empty())
      continue;
    const Instruction &wait = stalled[member].front();
    size_t peer = peersOf(member).front();
    site = wait.site;
    waits.push_back(fmt::format(
        "the wait of {} at {} for {}{}", describe(Core::of(unit, core, member)),
        describe(site), describe(std::get<WaitCrossFlag>(wait.operation)),
        stalled[peer].empty()
            ? fmt::format(" ({} has ended at {})",
                          describe(Core::of(unit, core, peer)),
                          describe(latest[peer]))
            : ""));
  }
  throw Fault{site, fmt::format("deadlock on {} {}: nothing ends {}",
                                unit == Unit::Block ? "block" : "core", core,
                                fmt::join(waits, ", or "))};
}

void Emulator::endCore() {
  if (waiting > 0)
    reportDeadlock();
  ordering.endCore(latest);
  BySpace<int64_t> used = footprint.endCore();
  if (datapath)
    datapath->poison(used);
}

bool Emulator::isHeld(const Instruction &instruction) const {
  size_t member = instruction.lane.member;
  if (const auto *wait = std::get_if<WaitFlag>(&instruction.operation))
    return !ordering.isSet(member, *wait);
  const auto *wait = std::get_if<WaitCrossFlag>(&instruction.operation);
  return wait != nullptr && !ordering.isSet(member, *wait);
}

void Emulator::dispatch(const Instruction &instruction) {
  std::deque<Instruction> &pipe = held[instruction.lane.number()];
  if (pipe.empty() && !isHeld(instruction)) {
    execute(instruction);
    return;
  }
  pipe.push_back(instruction);
  ++waiting;
}

void Emulator::resume() {
  auto isGateShut = [&](const Instruction &instruction) {
    return std::holds_alternative<WaitCrossFlag>(instruction.operation) &&
           isHeld(instruction);
  };
  for (bool moved = true; std::exchange(moved, false);) {
    for (std::deque<Instruction> &pipe : held)
      for (; !pipe.empty() && !isHeld(pipe.front());
           pipe.pop_front(), --waiting) {
        execute(pipe.front());
        moved = true;
      }
    for (std::deque<Instruction> &rest : stalled)
      for (; !rest.empty() && !isGateShut(rest.front());
           rest.pop_front(), --waiting) {
        dispatch(rest.front());
        moved = true;
      }
  }
}

void Emulator::execute(const Instruction &instruction) {
  ordering.begin(instruction);
  std::visit(
      [&]<typename Kind>(const Kind &operation) {
        if constexpr (kIsWork<Kind>) {
          if (checker)
            checker->beginInstruction(instruction);
          footprint.add(instruction.site, operation);
          if (datapath) {
            datapath->useUbOf(ownerOfUb(instruction));
            datapath->execute(operation);
          }
        } else if constexpr (requires {
                               ordering.execute(instruction, operation);
                             }) {
          ordering.execute(instruction, operation);
        }
      },
      instruction.operation);
  if (timeline)
    timeline->record(instruction);
}

Profile Emulator::finishProfile() {
  Profile profile = timeline->finish();
  profile.peakBytes = footprint.peak;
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
