//===- Timeline.cpp - The cycle model -------------------------------------===//

#include "runtime/cube/timing/Timeline.h"

#include "runtime/cube/isa/Fault.h"
#include "runtime/cube/isa/Interrupts.h"
#include "runtime/cube/timing/Costs.h"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace fractile::runtime::cube {

/// A trace of more is too large to open.
constexpr size_t kMostSpans = 100'000;

/// The events of one phase are all kept, at 12 bytes each.
constexpr int64_t kMostEvents = 1 << 27;

Timeline::Timeline(const Chip &chip) : chip(chip), memory(chip) {
  profile.chip = &chip;
  profile.cycles = profile.launchCycles = kLaunchSeconds * chip.hertz;
}

void Timeline::beginCore() { cores.emplace_back(); }

uint32_t Timeline::lineOf(const Instruction &instruction) {
  const auto *copy = std::get_if<Copy>(&instruction.operation);
  Space from = copy != nullptr ? copy->source.space : Space::GM;
  Space to = copy != nullptr ? copy->dest.space : Space::GM;
  auto [file, line] = instruction.site;
  auto [entry, isNew] =
      lines.try_emplace({file, line, instruction.operation.index(), from, to},
                        profile.lines.size());
  if (isNew) {
    std::string what(std::visit(
        [](const auto &kind) {
          return kWorkName<std::decay_t<decltype(kind)>>;
        },
        instruction.operation));
    if (copy != nullptr)
      what = fmt::format("{} to {}", kSpaceNames[from], kSpaceNames[to]);
    profile.lines.push_back({file, line, instruction.pipe, what});
  }
  return entry->second;
}

template <typename Work>
void Timeline::recordWork(const Instruction &instruction, const Work &work,
                          Event::Kind kind) {
  cores.back().pipes[instruction.pipe].events.push_back(
      {kind, lineOf(instruction), static_cast<float>(cyclesOf(chip, work))});
}

/// The same for a tile and its transpose.
static uint64_t identityOf(const Region &region) {
  const Window &window = region.window;
  uint64_t address = reinterpret_cast<uintptr_t>(window.base) + window.offset +
                     window.runs[0].offsetOf(0) + window.runs[1].offsetOf(0);
  return address + static_cast<uint64_t>(bytesOf(region)) * 0x9e3779b97f4a7c15;
}

void Timeline::record(const Instruction &instruction) {
  using enum Event::Kind;
  if (++recorded > kMostEvents)
    throw Fault{
        instruction.site,
        "this is over 2^27 instructions, too many to model; use larger tiles"};
  PipeState &pipe = cores.back().pipes[instruction.pipe];
  const Operation &operation = instruction.operation;
  if (const auto *set = std::get_if<SetFlag>(&operation)) {
    pipe.events.push_back({Set, static_cast<uint32_t>(set->number())});
  } else if (const auto *wait = std::get_if<WaitFlag>(&operation)) {
    pipe.events.push_back({Wait, static_cast<uint32_t>(wait->number())});
  } else if (const auto *copy = std::get_if<Copy>(&operation)) {
    bool reads = copy->source.space == Space::GM;
    bool writes = copy->dest.space == Space::GM;
    recordWork(instruction, *copy, reads ? Read : writes ? Write : Work);
    Region moved{reads ? copy->source : copy->dest, copy->rows, copy->columns};
    profile.lines[pipe.events.back().number].bytes += bytesOf(moved);
    if (reads || writes)
      pipe.tiles.push_back({identityOf(moved), bytesOf(moved)});
  } else {
    std::visit(
        [&]<typename Kind>(const Kind &work) {
          if constexpr (kIsWork<Kind>)
            recordWork(instruction, work, Work);
          else
            pipe.events.push_back({Barrier});
        },
        operation);
  }
}

void Timeline::retire(size_t core, Pipe pipe, double end) {
  PipeState &state = cores[core].pipes[pipe];
  uint32_t line = state.events.front().number;
  profile.lines[line].busy += end - state.free;
  active[pipe].set(core + (unit == Unit::Cube ? 0 : chip.cubeCores));
  if (cores[core].keepsSpans && profile.spans.size() < kMostSpans)
    profile.spans.push_back(
        {unit, static_cast<int64_t>(core), line, state.free, end});
  else
    profile.hasAllSpans = false;
  state.free = state.warmUntil = end;
  state.events.pop_front();
}

/// Runs the pipe's next event, if it need not wait.
bool Timeline::step(size_t core, Pipe pipe) {
  Core &own = cores[core];
  PipeState &state = own.pipes[pipe];
  if (state.events.empty() || state.awaitsMemory)
    return false;
  auto [kind, number, cycles] = state.events.front();
  switch (kind) {
  case Event::Kind::Set:
    own.isSet.set(number);
    own.setAt[number] = state.free;
    break;
  case Event::Kind::Wait:
    if (!own.isSet.test(number))
      return false;
    own.isSet.reset(number);
    state.free = std::max(state.free, own.setAt[number]);
    break;
  case Event::Kind::Barrier:
    state.warmUntil = -1;
    break;
  case Event::Kind::Work: {
    bool isCold = pipe == Pipe::M && state.warmUntil < state.free;
    retire(core, pipe, state.free + cycles + (isCold ? kMmadStartCycles : 0));
    return true;
  }
  default:
    state.awaitsMemory = true;
    requests.emplace(state.free, core, pipe);
    return false;
  }
  state.events.pop_front();
  return true;
}

void Timeline::advance(size_t core) {
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t pipe = 0; pipe < kPipes; ++pipe)
      while (step(core, static_cast<Pipe>(pipe)))
        moved = true;
  }
}

void Timeline::endPhase(Unit phaseUnit) {
  unit = phaseUnit;
  if (std::exchange(hasRun, true))
    profile.cycles += kPhaseBarrierCycles;
  size_t spans = profile.spans.size();
  for (size_t core = 0; core < cores.size(); ++core) {
    for (PipeState &pipe : cores[core].pipes) {
      pipe.free = profile.cycles;
      spans += std::ranges::count_if(pipe.events, [](const Event &event) {
        return event.kind >= Event::Kind::Work;
      });
    }
    cores[core].keepsSpans = core == 0 || spans <= kMostSpans;
    advance(core);
  }

  // Only transfers of GM couple the cores, so only they are taken in time
  // order.
  for (InterruptPoll interrupts; !requests.empty(); interrupts.step()) {
    auto [start, core, pipe] = requests.top();
    requests.pop();
    PipeState &state = cores[core].pipes[pipe];
    Event event = state.events.front();
    Tile tile = state.tiles.front();
    state.tiles.pop_front();
    state.awaitsMemory = false;
    double ready = memory.access(tile.identity, tile.bytes,
                                 event.kind == Event::Kind::Write, start);
    retire(core, pipe, std::max(start + event.cycles, ready));
    advance(core);
  }

  for (const Core &core : cores)
    for (const PipeState &pipe : core.pipes)
      profile.cycles = std::max(profile.cycles, pipe.free);
  cores.clear();
  recorded = 0;
}

Profile Timeline::finish() {
  profile.hbmBytes = memory.hbmBytes();
  std::ranges::transform(active, profile.activeCores.begin(),
                         [](const auto &mask) { return mask.count(); });
  return std::move(profile);
}

} // namespace fractile::runtime::cube
