//===- InsertFlags.cpp - Orders the pipes ---------------------------------===//
//
// Needs unscheduled phases with addresses. It knows only each op's pipe and
// memory effects. The place at one address passes from pipe to pipe, with a
// flag at each handover and, if it is used again, one more back to the first
// pipe. Places that make the same trip together share flags. Within a pipe, a
// barrier separates conflicting uses.
//
//                                set free               (before all loops)
//   copy to %a            ->     wait free; copy to %a; set filled
//   mmad %a                      wait filled; mmad %a; set free
//                                wait free              (after all loops)
//
// Both halves of a pair are in one block, so any number of trips stays
// balanced.
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/IndexBuilder.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"

#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_INSERTFLAGS
#include "compiler/cube/Passes.h.inc"

using cube::Pipe;

namespace {

struct Use {
  Operation *op;
  bool writes;
};

/// A stretch of a block in which one pipe has a place.
struct Turn {
  Pipe pipe;
  Operation *first;
  Operation *last;
  SmallVector<Use> uses;
};

/// The life of one or more places within the block that defines them.
struct Trip {
  Block *block;
  /// Which slot is in use; null if there is one.
  Value slot;
  int64_t slots;
  bool repeats;
  SmallVector<Turn, 3> turns;
};

} // namespace

/// Whether a loop lies between `op` and its ancestor.
static bool repeatsWithin(Operation *op, Operation *ancestor) {
  auto loop = op->getParentOfType<LoopOp>();
  return loop && ancestor->isProperAncestor(loop);
}

static Value placeOf(Value buffer) {
  auto slot = buffer.getDefiningOp<cube::SlotOp>();
  return slot ? slot.getBuffer() : buffer;
}

static FailureOr<Trip> traceTrip(cube::AllocOp alloc, cube::PhaseOp phase) {
  Trip trip{alloc->getBlock(),
            {},
            static_cast<int64_t>(alloc.getSlots()),
            repeatsWithin(alloc, phase),
            {}};
  for (Operation *user : alloc->getUsers())
    if (auto slot = dyn_cast<cube::SlotOp>(user))
      trip.slot = slot.getIndex();
  for (Operation &outer : *trip.block)
    for (Operation *op : collect<Operation *>(&outer)) {
      std::optional<Pipe> pipe = cube::pipeOf(op);
      const auto *operand =
          llvm::find_if(op->getOpOperands(), [&](OpOperand &each) {
            return placeOf(each.get()) == alloc.getResult();
          });
      if (!pipe || operand == op->getOpOperands().end())
        continue;
      if (trip.turns.empty() || trip.turns.back().pipe != pipe) {
        if (!trip.turns.empty() && trip.turns.back().last == &outer)
          return alloc.emitOpError(
              "passes between pipes in a loop; define it there");
        trip.turns.push_back({*pipe, &outer, &outer, {}});
      }
      trip.turns.back().last = &outer;
      trip.turns.back().uses.push_back(
          {op, hasEffect<MemoryEffects::Write>(op, operand->get())});
    }
  return trip;
}

/// Adds the ops of `trip` that must wait for earlier work of their own pipe.
static void findConflicts(const Trip &trip, SetVector<Operation *> &conflicts) {
  for (const Turn &turn : trip.turns) {
    bool comesRound = trip.repeats && &turn == &trip.turns.front() &&
                      turn.pipe == trip.turns.back().pipe;
    bool anyWrites =
        llvm::any_of(turn.uses, [](Use use) { return use.writes; });
    for (auto [op, writes] : turn.uses)
      if (anyWrites && (comesRound || op != turn.uses.front().op ||
                        repeatsWithin(op, trip.block->getParentOp())))
        conflicts.insert(op);
  }
}

static void insertBarrier(Operation *op) {
  using runtime::cube::kFractalRows;
  IndexBuilder builder(op);
  Value needed = builder.constant(builder.getBoolAttr(true));
  if (auto mmad = dyn_cast<cube::MmadOp>(op))
    needed = builder.atMost(
        builder.multiply(
            builder.ceilDivide(LinearForm::of(mmad.getM()), kFractalRows),
            builder.ceilDivide(LinearForm::of(mmad.getN()), kFractalRows)),
        runtime::cube::kSelfOrderingFractals - 1);
  builder.when(needed,
               [&] { cube::BarrierOp::create(builder, *cube::pipeOf(op)); });
}

/// Widens `into` to cover `trip`, if they are alike and their turns stay apart.
static bool merge(Trip &into, const Trip &trip) {
  if (into.block != trip.block || into.slot != trip.slot ||
      into.slots != trip.slots || into.turns.size() != trip.turns.size())
    return false;
  Trip both = into;
  Operation *previous = nullptr;
  for (auto [turn, other] : llvm::zip_equal(both.turns, trip.turns)) {
    if (other.first->isBeforeInBlock(turn.first))
      turn.first = other.first;
    if (turn.last->isBeforeInBlock(other.last))
      turn.last = other.last;
    if (turn.pipe != other.pipe ||
        (previous && !previous->isBeforeInBlock(turn.first)))
      return false;
    previous = turn.last;
  }
  into = both;
  return true;
}

namespace {

class FlagInserter {
public:
  explicit FlagInserter(cube::PhaseOp phase) : phase(phase), builder(phase) {}

  LogicalResult insert(const Trip &trip) {
    for (auto [from, to] : llvm::zip(trip.turns, llvm::drop_begin(trip.turns)))
      if (failed(handOver(trip, from, to, /*goesBack=*/false)))
        return failure();
    if (!trip.repeats || trip.turns.front().pipe == trip.turns.back().pipe)
      return success();
    return handOver(trip, trip.turns.back(), trip.turns.front(),
                    /*goesBack=*/true);
  }

private:
  LogicalResult handOver(const Trip &trip, const Turn &from, const Turn &to,
                         bool goesBack) {
    int64_t &next = taken[{from.pipe, to.pipe}];
    int64_t id = std::exchange(next, next + trip.slots);
    if (next > runtime::cube::kFlagIds)
      return emitError(phase.getLoc(),
                       "this needs more than 8 flags between two pipes");
    builder.setInsertionPointAfter(from.last);
    cube::SetFlagOp::create(builder, from.last->getLoc(), from.pipe, to.pipe,
                            id, trip.slot);
    builder.setInsertionPoint(to.first);
    cube::WaitFlagOp::create(builder, to.first->getLoc(), from.pipe, to.pipe,
                             id, trip.slot);
    for (int64_t slot = 0; goesBack && slot < trip.slots; ++slot) {
      builder.setInsertionPointToStart(phase.getBody());
      cube::SetFlagOp::create(builder, phase.getLoc(), from.pipe, to.pipe,
                              id + slot, Value());
      builder.setInsertionPointToEnd(phase.getBody());
      cube::WaitFlagOp::create(builder, phase.getLoc(), from.pipe, to.pipe,
                               id + slot, Value());
    }
    return success();
  }

  cube::PhaseOp phase;
  OpBuilder builder;
  std::map<std::pair<Pipe, Pipe>, int64_t> taken;
};

} // namespace

static LogicalResult insertFlags(cube::PhaseOp phase) {
  std::vector<Trip> trips;
  SetVector<Operation *> conflicts;
  for (cube::AllocOp alloc : collect<cube::AllocOp>(phase)) {
    FailureOr<Trip> trip = traceTrip(alloc, phase);
    if (failed(trip))
      return failure();
    findConflicts(*trip, conflicts);
    if (!trip->turns.empty() &&
        llvm::none_of(trips, [&](Trip &other) { return merge(other, *trip); }))
      trips.push_back(*trip);
  }
  FlagInserter inserter(phase);
  for (const Trip &trip : trips)
    if (failed(inserter.insert(trip)))
      return failure();
  llvm::for_each(conflicts, insertBarrier);
  phase.setUnscheduled(false);
  phase.setOneSlot(false);
  return success();
}

namespace {
struct InsertFlags : impl::InsertFlagsBase<InsertFlags> {
  void runOnOperation() override {
    for (cube::PhaseOp phase : collect<cube::PhaseOp>(getOperation()))
      if (phase.getUnscheduled() && failed(insertFlags(phase)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
