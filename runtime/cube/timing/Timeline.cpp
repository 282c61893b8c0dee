//===- Timeline.cpp - The cycle model -------------------------------------===//

#include "runtime/cube/timing/Timeline.h"

#include "runtime/cube/isa/Fault.h"
#include "runtime/cube/isa/Interrupts.h"
#include "runtime/cube/timing/Costs.h"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace fractile::runtime::cube {

/// The events of one phase are all kept.
constexpr int64_t kMostEvents = 1 << 28;

Timeline::Timeline(const Chip &chip) : memory(chip), spans(chip) {
  profile.chip = &chip;
  profile.cycles = profile.launchCycles = kLaunchSeconds * chip.hertz;
}

void Timeline::beginCore() { blocks.emplace_back(); }

uint32_t Timeline::lineOf(const Instruction &instruction) {
  const auto *copy = std::get_if<Copy>(&instruction.operation);
  Space from = copy != nullptr ? copy->source.space : Space::GM;
  Space to = copy != nullptr ? copy->dest.space : Space::GM;
  auto [file, line] = instruction.site;
  Unit kind = Core::of(unit, 0, instruction.lane.member).unit;
  auto [entry, isNew] = lines.try_emplace(
      {line, instruction.operation.index(), from, to, kind, file},
      profile.lines.size());
  if (isNew) {
    std::string what(std::visit(
        [](const auto &work) {
          return kWorkName<std::decay_t<decltype(work)>>;
        },
        instruction.operation));
    if (copy != nullptr)
      what = fmt::format("{} to {}", kSpaceNames[from], kSpaceNames[to]);
    profile.lines.push_back({file, line, kind, instruction.lane.pipe, what});
  }
  return entry->second;
}

template <typename Kind>
Timeline::Event Timeline::eventOf(const Instruction &instruction,
                                  const Kind &work) {
  Work cost{lineOf(instruction),
            static_cast<float>(cyclesOf(*profile.chip, work))};
  auto [entry, isNew] = workNumbers.try_emplace(cost, works.size());
  if (isNew)
    works.push_back(cost);
  if constexpr (std::is_same_v<Kind, Mmad>)
    profile.cyclesAtPeak += cyclesAtPeak(work);
  if constexpr (std::is_same_v<Kind, Copy>) {
    Region moved{work.source.space == Space::GM ? work.source : work.dest,
                 work.rows, work.columns};
    profile.lines[cost.line].bytes += bytesOf(moved);
    if (moved.window.space == Space::GM) {
      auto [member, pipe] = instruction.lane;
      blocks.back()[member].pipes[pipe].transfers.push_back(
          memory.describe(moved));
      return {Event::Transfer, entry->second};
    }
  }
  return {Event::Work, entry->second};
}

void Timeline::record(const Instruction &instruction) {
  auto [member, pipe] = instruction.lane;
  PipeState &state = blocks.back()[member].pipes[pipe];
  auto add = [&](Event::Kind kind, size_t number) {
    if (++recorded > kMostEvents)
      throw Fault{instruction.site, "this is over 2^28 instructions, too many "
                                    "to model; use larger tiles"};
    state.events.push_back({kind, static_cast<uint32_t>(number)});
  };
  if (std::exchange(state.gates, instruction.gates) != instruction.gates)
    add(Event::Gate, instruction.gates);
  std::visit(
      [&]<typename Kind>(const Kind &operation) {
        if constexpr (kIsWork<Kind>) {
          Event event = eventOf(instruction, operation);
          add(event.kind, event.number);
        } else if constexpr (std::is_base_of_v<Flag, Kind>) {
          add(std::is_same_v<Kind, SetFlag> ? Event::Set : Event::Wait,
              operation.number());
        } else if constexpr (std::is_base_of_v<CrossFlag, Kind>) {
          add(std::is_same_v<Kind, SetCrossFlag> ? Event::SetCross
                                                 : Event::WaitCross,
              operation.id);
        } else if (pipe == Pipe::M) {
          // No other pipe overlaps its own instructions.
          add(Event::Barrier, 0);
        }
      },
      instruction.operation);
}

void Timeline::retire(size_t block, Lane lane, double end) {
  Member &member = blocks[block][lane.member];
  PipeState &state = member.pipes[lane.pipe];
  uint32_t line = works[state.events.front().number].line;
  profile.lines[line].busy += end - state.free;
  if (std::vector<uint32_t> &seen = profile.phases.back().lines;
      std::ranges::find(seen, line) == seen.end())
    seen.push_back(line);
  spans.add(Core::of(unit, static_cast<int64_t>(block), lane.member), lane.pipe,
            line, state.free, end);
  member.hasWorked = true;
  state.free = state.warmUntil = end;
  state.events.pop_front();
}

bool Timeline::passGate(Member &member, Lane lane, uint32_t flag) {
  std::span peers = peersOf(lane.member);
  if (std::ranges::any_of(peers, [&](size_t peer) {
        return member.arrivals[{peer, flag}].empty();
      }))
    return false;
  double &free = member.pipes[lane.pipe].free;
  for (size_t peer : peers) {
    std::deque<double> &arrivals = member.arrivals[{peer, flag}];
    free = std::max(free, arrivals.front());
    arrivals.pop_front();
  }
  member.gates.push_back(free);
  return true;
}

/// Runs the lane's next event, if it need not wait.
bool Timeline::step(size_t block, Lane lane) {
  Member &own = blocks[block][lane.member];
  PipeState &state = own.pipes[lane.pipe];
  if (state.events.empty() || state.awaitsMemory)
    return false;
  uint32_t number = state.events.front().number;
  switch (state.events.front().kind) {
  case Event::Set:
    own.isSet.set(number);
    own.setAt[number] = state.free;
    break;
  case Event::Wait:
    if (!own.isSet.test(number))
      return false;
    own.isSet.reset(number);
    state.free = std::max(state.free, own.setAt[number]);
    break;
  case Event::SetCross:
    for (size_t peer : peersOf(lane.member))
      blocks[block][peer].arrivals[{lane.member, number}].push_back(
          state.free + kCrossFlagCycles);
    break;
  case Event::WaitCross:
    if (!passGate(own, lane, number))
      return false;
    break;
  case Event::Gate:
    if (own.gates.size() < number)
      return false;
    state.free = std::max(state.free, own.gates[number - 1]);
    break;
  case Event::Barrier:
    state.warmUntil = -1;
    break;
  case Event::Work: {
    bool isCold = lane.pipe == Pipe::M && state.warmUntil < state.free;
    retire(block, lane,
           state.free + works[number].cycles + (isCold ? kMmadStartCycles : 0));
    return true;
  }
  case Event::Transfer:
    state.awaitsMemory = true;
    requests.emplace(state.free, block, lane.number());
    return false;
  }
  state.events.pop_front();
  return true;
}

void Timeline::advance(size_t block) {
  size_t members = unit == Unit::Block ? kMembers : 1;
  for (bool moved = true; std::exchange(moved, false);)
    for (size_t member = 0; member < members; ++member)
      for (Pipe pipe : kAllPipes)
        while (step(block, {member, pipe}))
          moved = true;
}

void Timeline::endPhase() {
  if (!profile.phases.empty())
    profile.cycles += kPhaseBarrierCycles;
  Profile::Phase &phase = profile.phases.emplace_back(profile.cycles);
  for (size_t block = 0; block < blocks.size(); ++block) {
    for (Member &member : blocks[block])
      for (PipeState &pipe : member.pipes)
        pipe.free = profile.cycles;
    advance(block);
  }

  // Only transfers of GM couple the blocks, so only they are taken in time
  // order.
  for (InterruptPoll interrupts; !requests.empty(); interrupts.step()) {
    auto [start, block, number] = requests.top();
    requests.pop();
    Lane lane{number / kPipes, kAllPipes[number % kPipes]};
    PipeState &state = blocks[block][lane.member].pipes[lane.pipe];
    double ready =
        memory.access(state.transfers.front(), lane.pipe != Pipe::MTE2, start);
    state.transfers.pop_front();
    state.awaitsMemory = false;
    retire(block, lane,
           std::max(start + works[state.events.front().number].cycles, ready));
    advance(block);
  }

  for (const Block &block : blocks)
    for (size_t member = 0; member < kMembers; ++member) {
      for (const PipeState &pipe : block[member].pipes)
        profile.cycles = std::max(profile.cycles, pipe.free);
      if (block[member].hasWorked)
        ++(Core::of(unit, 0, member).unit == Unit::Cube ? phase.cubeCores
                                                        : phase.vectorCores);
    }
  phase.end = profile.cycles;
  blocks.clear();
  recorded = 0;
}

Profile Timeline::finish() {
  profile.hbmBytes = memory.hbmBytes();
  spans.finish(profile);
  return std::move(profile);
}

} // namespace fractile::runtime::cube
