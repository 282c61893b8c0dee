//===- Trips.cpp - How each buffer passes from pipe to pipe ---------------===//

#include "compiler/cube/schedule/Trips.h"

#include "compiler/analysis/Collect.h"
#include "compiler/cube/tasks/Nest.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

namespace {
struct PipeUse {
  Operation *op;
  Lane lane;
  bool writes;
};
} // namespace

bool Trip::crossesCores() const {
  auto differs = [&](const Turn &turn) {
    return turn.entry.unit != turns.front().entry.unit ||
           turn.exit.unit != turn.entry.unit;
  };
  return llvm::any_of(turns, differs) ||
         llvm::any_of(rounds, [&](const auto &round) {
           return llvm::any_of(round.second, differs);
         });
}

int64_t Trip::lagSpan() const {
  return std::ranges::max(turns, {}, &Turn::mostLag).mostLag -
         std::ranges::min(turns, {}, &Turn::leastLag).leastLag;
}

static void append(Turns &turns, const Turn &turn) {
  if (turns.empty() || turns.back().exit != turn.entry) {
    turns.push_back(turn);
    return;
  }
  Turn &own = turns.back();
  own = {own.entry,
         turn.exit,
         own.first,
         turn.last,
         std::min(own.leastLag, turn.leastLag),
         std::max(own.mostLag, turn.mostLag)};
}

/// `uses` are those within `block`.
static FailureOr<Turns> traceTurns(Trip &trip, ArrayRef<PipeUse> uses,
                                   Block *block) {
  Turns turns;
  while (!uses.empty()) {
    Operation *outer = block->findAncestorOpInBlock(*uses.front().op);
    ArrayRef<PipeUse> inside = uses.take_while(
        [&](const PipeUse &use) { return outer->isAncestor(use.op); });
    uses = uses.drop_front(inside.size());
    Lane lane = inside.front().lane;
    auto lags = llvm::map_to_vector(
        inside, [](const PipeUse &use) { return lagOf(use.op); });
    Turn own{lane,
             lane,
             outer,
             outer,
             std::ranges::min(lags),
             std::ranges::max(lags)};
    bool runsOnce = isa<cube::OnOp>(outer);
    if (!runsOnce && llvm::all_of(inside, [&](const PipeUse &use) {
          return use.lane == lane;
        })) {
      append(turns, own);
      continue;
    }
    Block *body = &outer->getRegion(0).front();
    if (body->findAncestorOpInBlock(*inside.back().op) == nullptr)
      return outer->emitOpError(
          "passes a buffer between pipes in its second branch");
    FailureOr<Turns> inner = traceTurns(trip, inside, body);
    if (failed(inner))
      return failure();
    if (runsOnce) {
      for (const Turn &turn : *inner)
        append(turns, turn);
      continue;
    }
    own.entry = inner->back().exit;
    own.exit = inner->front().entry;
    append(turns, own);
    trip.rounds.emplace_back(outer, *inner);
  }
  return turns;
}

/// A use is safe from its own pipe if a flag from another has just let it go.
static void findConflicts(const Trip &trip, ArrayRef<PipeUse> uses,
                          SetVector<Operation *> &conflicts) {
  const PipeUse *previous = &uses.back();
  for (const PipeUse &use : uses) {
    bool follows = std::exchange(previous, &use)->lane == use.lane ||
                   repeatsWithin(use.op, trip.block->getParentOp());
    if (follows && llvm::any_of(uses, [&](const PipeUse &other) {
          return other.writes && other.lane == use.lane;
        }))
      conflicts.insert(use.op);
  }
}

FailureOr<Traffic> Traffic::of(cube::PhaseOp phase) {
  Traffic traffic;
  llvm::MapVector<Value, std::pair<Block *, SmallVector<PipeUse>>> places;
  int64_t position = 0;
  phase->walk([&](Operation *op, const WalkStage &stage) {
    traffic.positions[op].second = ++position;
    if (!stage.isBeforeAllRegions())
      return;
    traffic.positions[op].first = position;
    if (isa<cube::AllocOp, AllocOp>(op))
      places[op->getResult(0)].first = op->getBlock();
    if (auto task = dyn_cast<cube::TaskOp>(op))
      for (Value root : task.getOrdered())
        places[root].first = task.getBody();
    std::optional<cube::Pipe> pipe = cube::pipeOf(op);
    for (Value operand :
         pipe ? op->getOperands() : op->getOperands().take_front(0)) {
      auto *found = places.find(isa<TileType>(operand.getType())
                                    ? rootOf(operand)
                                    : cube::placeOf(operand));
      if (found == places.end())
        continue;
      SmallVector<PipeUse> &uses = found->second.second;
      if (uses.empty() || uses.back().op != op)
        uses.push_back({op, {unitAround(op).value(), pipe.value()}, false});
      uses.back().writes |= hasEffect<MemoryEffects::Write>(op, operand);
    }
  });
  for (const auto &[place, entry] : places) {
    const auto &[block, uses] = entry;
    if (uses.empty())
      continue;
    Trip &trip = traffic.trips.emplace_back(Trip{{place}, block, {}, {}});
    FailureOr<Turns> turns = traceTurns(trip, uses, block);
    if (failed(turns))
      return failure();
    trip.turns = *turns;
    findConflicts(trip, uses, traffic.conflicts);
  }
  return traffic;
}

Life Traffic::lifeOf(const Trip &trip) const {
  return {positions.lookup(trip.turns.front().first).first,
          positions.lookup(trip.turns.back().last).second};
}

bool Traffic::merge(Trip &into, const Trip &trip) const {
  if (into.block != trip.block || into.turns.size() != trip.turns.size() ||
      !into.rounds.empty() || !trip.rounds.empty())
    return false;
  auto start = [&](Operation *op) { return positions.lookup(op).first; };
  auto end = [&](Operation *op) { return positions.lookup(op).second; };
  Turns both = into.turns;
  int64_t previous = 0;
  for (auto [turn, other] : llvm::zip_equal(both, trip.turns)) {
    turn.first = std::ranges::min(turn.first, other.first, {}, start);
    turn.last = std::ranges::max(turn.last, other.last, {}, end);
    if (turn.entry != other.entry ||
        start(turn.first) <= std::exchange(previous, end(turn.last)))
      return false;
  }
  into.turns = both;
  into.places.append(trip.places);
  return true;
}

} // namespace fractile
