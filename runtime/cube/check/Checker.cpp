//===- Checker.cpp - Finds races and bad reads ----------------------------===//

#include "runtime/cube/check/Checker.h"

#include "runtime/cube/isa/Fault.h"
#include "runtime/cube/isa/Lattice.h"

#include <bit>

namespace fractile::runtime::cube {

/// The bytes that share a cell. L0 is only ever used in whole, aligned
/// fractals.
static int64_t cellBytes(Space space) { return kSpaceInfo[space].alignment; }

Checker::Checker(const Chip &chip, Ordering &ordering) : ordering(ordering) {
  for (Space space : kAllSpaces)
    if (space != Space::GM)
      blocks[space].resize(chip.bytes[space] / cellBytes(space) *
                           (space == Space::UB ? kMembers : 1));
}

void Checker::beginPhase(Unit phaseUnit) {
  unit = phaseUnit;
  phaseStart = count + 1;
  ofPhase.clear();
}

void Checker::beginCore(int64_t number) {
  coreStart = count + 1;
  ofCore.clear();
  current.core = number;
}

void Checker::beginInstruction(const Instruction &instruction) {
  current.site = instruction.site;
  current.lane = instruction.lane;
  owner = ownerOfUb(instruction);
  current.time = ordering.tick();
}

void Checker::requireOrder(uint32_t earlier, Space space) const {
  bool sameCore = earlier >= coreStart;
  const Access &other =
      sameCore ? ofCore[earlier - coreStart] : ofPhase.at(earlier);
  if ((other.use == Use::Add && current.use == Use::Add) ||
      (sameCore && other.time == current.time) ||
      (sameCore && current.use == Use::WideMmad &&
       other.lane.pipe == Pipe::M) ||
      (sameCore && ordering.hasFinished(other.lane, other.time, current.lane)))
    return;
  auto describeAccess = [&](const Access &access) {
    return fmt::format(
        "{} by {} of {} at {}", access.use == Use::Read ? "read" : "write",
        kPipeNames[access.lane.pipe],
        describe(Core::of(unit, access.core, access.lane.member)),
        describe(access.site));
  };
  std::string_view remedy =
      !sameCore                                  ? "the end of a phase"
      : other.lane.member != current.lane.member ? "a cross-core flag"
      : other.lane.pipe != current.lane.pipe     ? "a flag"
                                                 : "a barrier";
  throw Fault{current.site,
              fmt::format("race on {}: the {} and the {} need {} between them",
                          kSpaceNames[space], describeAccess(other),
                          describeAccess(current), remedy)};
}

/// The cell after the current access. Accesses before `oldest` cannot race.
Checker::Cell Checker::advance(Cell cell, Space space, uint32_t oldest,
                               bool mustBeWritten) const {
  if (mustBeWritten && cell.write < (space == Space::GM ? 1 : oldest))
    throw Fault{
        current.site,
        fmt::format("{} reads unwritten memory in {}, or races with its "
                    "first write",
                    kPipeNames[current.lane.pipe], kSpaceNames[space])};
  if (cell.write >= oldest)
    requireOrder(cell.write, space);
  if (current.use == Use::Read) {
    // Another core's read races with every later write, so it is the one to
    // keep.
    auto [member, pipe] = current.lane;
    uint32_t &read = cell.reads[space == Space::GM ? member
                                : pipe == Pipe::MTE3 || pipe == Pipe::FIX ? 1
                                                                          : 0];
    if (read < oldest || read >= coreStart)
      read = count;
    return cell;
  }
  for (uint32_t read : cell.reads)
    if (read >= oldest)
      requireOrder(read, space);
  // The same goes for another core's add.
  if (current.use == Use::Add && cell.write >= oldest && cell.write < coreStart)
    return {cell.write};
  return {count};
}

namespace {

/// Applies a function to cells. Neighbours are nearly always alike, so it is
/// called only where they change.
template <typename Cell, typename Function>
class Sweep {
public:
  explicit Sweep(Function function) : function(function) {}

  void operator()(Cell &cell) {
    if (!primed || !(cell == before)) {
      before = cell;
      after = function(cell);
      primed = true;
    }
    cell = after;
  }

private:
  Function function;
  bool primed = false;
  Cell before, after;
};

} // namespace

void Checker::touchOnChip(const Region &region, bool mustBeWritten) {
  Space space = region.window.space;
  auto step = [&](Cell cell) {
    return advance(cell, space, coreStart, mustBeWritten);
  };
  Sweep<Cell, decltype(step)> sweep(step);
  int shift = std::countr_zero<uint64_t>(cellBytes(space));
  Cell *cells = blocks[space].data();
  if (space == Space::UB)
    cells += blocks[space].size() / kMembers * owner;
  Lattice(region).forEachPiece([&](int64_t offset, int64_t bytes) {
    for (int64_t i = offset >> shift; i << shift < offset + bytes; ++i)
      sweep(cells[i]);
  });
}

void Checker::Page::refine(int most) {
  if (most >= shift)
    return;
  std::vector<Cell> finer(size_t{1} << (kShift - most));
  for (size_t i = 0; i < finer.size(); ++i)
    finer[i] = cells[i >> (shift - most)];
  cells = std::move(finer);
  shift = most;
}

void Checker::touchGm(const Region &region, bool mustBeWritten) {
  const Window &window = region.window;
  auto step = [&](Cell cell) {
    return advance(cell, Space::GM, phaseStart,
                   mustBeWritten && window.startsUnwritten());
  };
  Sweep<Cell, decltype(step)> sweep(step);
  ofPhase[count] = current;
  Pages &pages = elements[{window.base, window.elementBytes()}];
  int shift = std::countr_zero<uint64_t>(window.elementBytes());
  Lattice(region).forEachPiece([&](int64_t offset, int64_t bytes) {
    for (int64_t i = offset >> shift, end = i + (bytes >> shift); i < end;) {
      int64_t number = i >> Page::kShift;
      int64_t origin = number << Page::kShift;
      int64_t stop = std::min(end, origin + (1 << Page::kShift));
      Page &page = pages[number];
      page.refine(std::countr_zero<uint64_t>((i - origin) | (stop - origin)));
      for (; i < stop; i += 1 << page.shift)
        sweep(page.cells[(i - origin) >> page.shift]);
    }
  });
}

void Checker::touch(const Region &region, Use use, bool mustBeWritten) {
  const Window &window = region.window;
  if (window.space == Space::GM && !window.isWritten() &&
      !window.startsUnwritten())
    return;
  current.use = use;
  ofCore.push_back(current);
  ++count;
  if (window.space == Space::GM)
    touchGm(region, mustBeWritten);
  else
    touchOnChip(region, mustBeWritten);
}

} // namespace fractile::runtime::cube
