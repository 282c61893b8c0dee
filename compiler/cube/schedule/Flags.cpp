//===- Flags.cpp - Orders the pipes and the cores of a block --------------===//

#include "compiler/cube/schedule/Flags.h"

#include "compiler/cube/Chips.h"
#include "compiler/cube/tasks/Nest.h"

using namespace mlir;

namespace fractile {

using namespace tile;

namespace {

/// Just before or after an op, at some lag.
struct Point {
  Operation *op;
  bool isAfter;
  int64_t lag;
};

/// Where one trip hands its buffers over, and where the next lane takes them.
struct Passage {
  Point set;
  Point wait;
  Value slot;
  /// For a handover back to the first lane of a loop or a condition: that op.
  Operation *round = nullptr;
};

/// What one flag does.
struct Handover {
  Lane from;
  Lane to;
  int64_t slots;
  bool goesBack;
  SmallVector<Passage, 1> passages;

  bool crosses() const { return from.unit != to.unit; }
  /// Handovers with the same key draw on the same ids.
  auto key() const {
    return std::tuple(from.unit, crosses() ? cube::Pipe::S : from.pipe,
                      crosses() ? cube::Pipe::S : to.pipe);
  }
  int64_t idsNeeded() const { return crosses() ? 1 : slots; }
  int64_t idsOn(const Chip &chip) const {
    return crosses() ? runtime::cube::kCrossFlagIds : chip.flagIds;
  }

  /// The key of a flag that goes the other way.
  auto answerKey() const {
    return Handover{to, from, slots, goesBack, {}}.key();
  }
};

class FlagInserter : IndexBuilder {
public:
  explicit FlagInserter(cube::PhaseOp phase)
      : IndexBuilder(phase), phase(phase) {}

  void insert(ArrayRef<Handover> handovers) {
    using Key = decltype(handovers.front().key());
    const Chip &chip = chipOf(phase);
    // Where ids run out, two are spared each way for shaking hands.
    std::map<Key, int64_t> taken, spare;
    for (const Handover &handover : handovers) {
      taken[handover.key()] += handover.idsNeeded();
      if (taken[handover.key()] > handover.idsOn(chip))
        spare[handover.key()] = spare[handover.answerKey()] = 2;
    }
    taken.clear();
    for (const Handover &handover : handovers) {
      int64_t &next = taken[handover.key()];
      if (next + handover.idsNeeded() <=
          handover.idsOn(chip) - spare[handover.key()])
        insert(handover, std::exchange(next, next + handover.idsNeeded()));
      else
        shakeHands(handover);
    }
  }

private:
  /// Goes to the point, within a region for the unit if the phase has such.
  void moveTo(Point point, cube::Unit unit) {
    auto region = point.op->getParentOfType<cube::OnOp>();
    bool isThere = region && region.getUnit() == unit &&
                   std::cmp_equal(region.getLag(), point.lag);
    Operation *op = region && !isThere ? region : point.op;
    setLoc(point.op->getLoc());
    point.isAfter ? setInsertionPointAfter(op) : setInsertionPoint(op);
    if (!isThere && phase.getUnit() == cube::Unit::Block)
      setInsertionPointToStart(openRegion(*this, unit, point.lag).getBody());
  }

  void set(Lane from, Lane to, int64_t id, Value slot = {}) {
    if (from.unit != to.unit)
      cube::SetCrossFlagOp::create(*this, from.pipe, id);
    else
      cube::SetFlagOp::create(*this, from.pipe, to.pipe, id, slot);
  }

  void wait(Lane from, Lane to, int64_t id, Value slot = {}) {
    if (from.unit != to.unit)
      cube::WaitCrossFlagOp::create(*this, id);
    else
      cube::WaitFlagOp::create(*this, from.pipe, to.pipe, id, slot);
  }

  void insert(const Handover &handover, int64_t id) {
    Lane from = handover.from;
    Lane to = handover.to;
    for (const Passage &passage : handover.passages) {
      moveTo(passage.set, from.unit);
      set(from, to, id, passage.slot);
      moveTo(passage.wait, to.unit);
      wait(from, to, id, passage.slot);
    }
    if (!handover.goesBack)
      return;
    const Passage &passage = handover.passages.front();
    if (passage.round != nullptr) {
      // A condition may span several lags, and is entered at the least.
      moveTo({passage.round, false, passage.wait.lag}, from.unit);
      set(from, to, id, passage.slot);
      moveTo({passage.round, true, passage.set.lag}, to.unit);
      wait(from, to, id, passage.slot);
      return;
    }
    // Every slot is free at the start, and at the end.
    for (bool isEnd : {false, true}) {
      setLoc(passage.set.op->getLoc());
      isEnd ? setInsertionPointToEnd(phase.getBody())
            : setInsertionPointToStart(phase.getBody());
      if (phase.getUnit() == cube::Unit::Block)
        setInsertionPointToStart(
            openRegion(*this, (isEnd ? to : from).unit, 0).getBody());
      for (int64_t slot = 0; slot < handover.slots; ++slot)
        isEnd ? wait(from, to, id + (handover.crosses() ? 0 : slot))
              : set(from, to, id + (handover.crosses() ? 0 : slot));
    }
  }

  /// With no id left for it, a handover holds the next lane at once, through
  /// the last id, and that lane answers through the one before, so that both
  /// are free again.
  void shakeHands(const Handover &handover) {
    Lane from = handover.from;
    Lane to = handover.to;
    int64_t id = handover.idsOn(chipOf(phase)) - 1;
    auto shake = [&](Point point) {
      // Each goes in next to the op, so after it the last comes first.
      std::array<std::pair<cube::Unit, std::function<void()>>, 3> parts{
          {{from.unit, [&] { set(from, to, id); }},
           {to.unit,
            [&] {
              wait(from, to, id);
              set(to, from, id - 1);
            }},
           {from.unit, [&] { wait(to, from, id - 1); }}}};
      if (point.isAfter)
        std::ranges::reverse(parts);
      if (auto region = point.op->getParentOfType<cube::OnOp>();
          region && handover.crosses())
        point.op = region;
      for (const auto &[unit, build] : parts) {
        moveTo(point, unit);
        build();
      }
    };
    for (const Passage &passage : handover.passages) {
      shake(passage.set);
      if (passage.round != nullptr)
        shake({passage.round, false, passage.wait.lag});
    }
  }

  cube::PhaseOp phase;
};

} // namespace

/// The `number`th handover of some turns; the last goes back to the first.
static void addHandover(SmallVectorImpl<Handover> &handovers, const Ring &ring,
                        size_t number,
                        ArrayRef<std::pair<const Turns *, Value>> alike,
                        Operation *round) {
  const Turns &model = *alike.front().first;
  size_t next = (number + 1) % model.size();
  Handover handover{
      model[number].exit, model[next].entry, ring.slots, next == 0, {}};
  if (handover.from == handover.to)
    return;
  for (auto [turns, slot] : alike) {
    const Turn &from = (*turns)[number];
    const Turn &to = (*turns)[next];
    handover.passages.push_back({{from.last, true, from.mostLag},
                                 {to.first, false, to.leastLag},
                                 slot,
                                 round});
  }
  handovers.push_back(handover);
}

void insertFlags(cube::PhaseOp phase, ArrayRef<Ring> rings,
                 const DenseMap<Value, Value> &slots) {
  SmallVector<Handover, 0> handovers;
  for (const Ring &ring : rings) {
    auto alike = llvm::map_to_vector(ring.trips, [&](const Trip &trip) {
      return std::pair(&trip.turns, slots.lookup(trip.places.front()));
    });
    // Each flag goes in next to its op, so those of inner loops go in last.
    for (size_t number : llvm::seq(ring.trips.front().turns.size()))
      addHandover(handovers, ring, number, alike, nullptr);
    for (const auto &[round, turns] : llvm::reverse(ring.trips.front().rounds))
      for (size_t number : llvm::seq(turns.size()))
        addHandover(handovers, ring, number,
                    std::pair(&turns, alike.front().second), round);
  }
  if (!handovers.empty())
    FlagInserter(phase).insert(handovers);
}

void insertBarrier(Operation *op) {
  using runtime::cube::kFractalRows;
  IndexBuilder builder(op);
  Value needed = builder.constant(builder.getBoolAttr(true));
  if (auto mmad = dyn_cast<cube::MmadOp>(op))
    needed = builder.atMost(
        builder.multiply(
            builder.ceilDivide(LinearForm::of(mmad.getM()), kFractalRows),
            builder.ceilDivide(LinearForm::of(mmad.getN()), kFractalRows)),
        runtime::cube::kSelfOrderingFractals - 1);
  builder.when(needed, [&] {
    cube::BarrierOp::create(builder, cube::pipeOf(op).value());
  });
}

} // namespace fractile
