//===- Rings.cpp - The slots that buffers take in turn --------------------===//

#include "compiler/cube/schedule/Rings.h"

#include "compiler/analysis/Collect.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

static cube::AllocOp allocOf(Value place) {
  return place.getDefiningOp<cube::AllocOp>();
}

static int64_t bytesOf(const Trip &trip, Space space) {
  int64_t bytes = 0;
  for (Value place : trip.places)
    if (cube::AllocOp alloc = allocOf(place);
        alloc && alloc.getType().getSpace() == space && !alloc.getPitch())
      bytes += alloc.getType().getBytes();
  return bytes;
}

int64_t Ring::bytesIn(Space space) const {
  return std::ranges::max(llvm::map_to_vector(
      trips, [&](const Trip &trip) { return bytesOf(trip, space); }));
}

static Space spaceOfPlace(Value place) {
  return allocOf(place) ? allocOf(place).getType().getSpace() : Space::GM;
}

/// Whether it streams through a buffer, and is not a tile that was kept there.
static bool isStreamed(const Trip &trip) {
  cube::AllocOp alloc = allocOf(trip.places.front());
  return alloc && !alloc.getPitch() && !alloc.getKept() &&
         unitAround(alloc) != cube::Unit::Block && trip.turns.size() <= 2 &&
         trip.rounds.empty();
}

namespace {

class Layout {
public:
  Layout(cube::PhaseOp phase, const Traffic &traffic)
      : phase(phase), traffic(traffic) {
    SmallVector<cube::TaskOp> tasks = collect<cube::TaskOp>(phase);
    stages =
        tasks.empty() ? 2 : static_cast<int64_t>(tasks.front().getStages());
  }

  std::vector<Ring> run() {
    // Buffers in different memories share flags only if their slots are alike.
    for (Space space : kSpaces)
      doubles[toRuntime(space)] = !phase.getOneSlot() && canDouble(space);
    std::vector<Ring> rings = formRings([&](Space a, Space b) {
      return doubles[toRuntime(a)] == doubles[toRuntime(b)];
    });
    // The widened trips may no longer share as they did.
    if (llvm::any_of(kSpaces, [&](Space space) {
          return bytesNeeded(rings, space) > capacityOf(space);
        }))
      rings = formRings(std::equal_to());
    for (Ring &ring : rings)
      if (!ring.isLocal && ring.slots == 1 && !phase.getOneSlot() &&
          !ring.trips.front().hasOneLane())
        doubleIfRoom(rings, ring);
    for (Ring &ring : rings)
      deepenIfRoom(rings, ring);
    for (Space space : kSpaces)
      place(rings, space);
    return rings;
  }

private:
  static constexpr std::array kSpaces{Space::L1,  Space::L0A, Space::L0B,
                                      Space::L0C, Space::UB,  Space::BT,
                                      Space::FB};

  int64_t capacityOf(Space space) const {
    return chipOf(phase).bytes[toRuntime(space)];
  }

  /// Those of one lane need no slots, and pack by their lives.
  int64_t packScratch(Space space, int64_t base, bool commits) const {
    Packing packing;
    for (const Trip &trip : traffic.trips)
      if (int64_t bytes = bytesOf(trip, space);
          bytes > 0 && isStreamed(trip) && trip.hasOneLane()) {
        Life life = traffic.lifeOf(trip);
        // Only a barrier stands between one and the next.
        life.isLasting = trip.turns.front().entry.pipe != cube::Pipe::V;
        int64_t address = base + packing.add(life, bytes);
        if (commits)
          allocOf(trip.places.front()).setAddress(address);
      }
    return base + packing.end;
  }

  int64_t bytesNeeded(ArrayRef<Ring> rings, Space space) const {
    int64_t bytes =
        packScratch(space, residentEndOf(phase, space), /*commits=*/false);
    for (const Ring &ring : rings)
      bytes += ring.slots * ring.bytesIn(space);
    return bytes;
  }

  bool canDouble(Space space) {
    doubles[toRuntime(space)] = true;
    if (bytesNeeded(formRings(std::equal_to()), space) <= capacityOf(space))
      return true;
    doubles[toRuntime(space)] = false;
    emitRemark(phase->getLoc())
        << nameOf(space) << " has one slot, not two: it takes "
        << bytesNeeded(formRings(std::equal_to()), space) << " of "
        << capacityOf(space) << " bytes";
    return false;
  }

  void doubleIfRoom(ArrayRef<Ring> rings, Ring &ring) const {
    Value place = ring.trips.front().places.front();
    Space space = spaceOfPlace(place);
    if (ring.isOnChip() && !allocOf(place).getPitch() &&
        bytesNeeded(rings, space) + ring.bytesIn(space) <= capacityOf(space))
      ring.slots = 2;
  }

  /// Where statements that mostly load take turns with those that mostly
  /// compute, the loads gain from running further ahead.
  void deepenIfRoom(ArrayRef<Ring> rings, Ring &ring) const {
    int64_t most = chipOf(phase).flagIds / 2;
    int64_t bytes = ring.bytesIn(Space::UB);
    while (bytes > 0 && ring.trips.size() > 1 && ring.slots > 1 &&
           ring.slots < most &&
           ring.trips.front().turns.front().entry.pipe == cube::Pipe::MTE2 &&
           bytesNeeded(rings, Space::UB) + bytes <= capacityOf(Space::UB))
      ++ring.slots;
  }

  int64_t slotsFor(const Trip &trip) const {
    Value place = trip.places.front();
    int64_t least = trip.lagSpan() + 1;
    if (cube::AllocOp alloc = allocOf(place))
      return isStreamed(trip)
                 ? doubles[toRuntime(spaceOfPlace(place))] ? 2 : 1
                 : std::max(least, static_cast<int64_t>(alloc.getSlots()));
    // A tile from outside the task is where it is.
    if (place.getParentBlock() != trip.block)
      return 1;
    return trip.crossesCores() ? std::max(least, stages) : least;
  }

  bool canShare(const Ring &ring, const Trip &trip) const {
    const Trip &first = ring.trips.front();
    auto lanes = [](const Trip &own) {
      return llvm::map_to_vector(own.turns, std::mem_fn(&Turn::entry));
    };
    auto spaces = [](const Trip &own) {
      return llvm::filter_to_vector(
          kSpaces, [&](Space space) { return bytesOf(own, space) > 0; });
    };
    return ring.isLocal && lanes(first) == lanes(trip) &&
           spaces(first) == spaces(trip) &&
           llvm::none_of(ring.trips, [&](const Trip &other) {
             return traffic.lifeOf(other).overlaps(traffic.lifeOf(trip));
           });
  }

  std::vector<Ring> formRings(function_ref<bool(Space, Space)> canMerge) const {
    std::vector<Trip> streamed;
    std::vector<Ring> rings;
    for (const Trip &trip : traffic.trips) {
      if (isStreamed(trip) && trip.hasOneLane())
        continue;
      if (!isStreamed(trip))
        rings.push_back({{trip}, slotsFor(trip)});
      else if (llvm::none_of(streamed, [&](Trip &other) {
                 return canMerge(spaceOfPlace(other.places.front()),
                                 spaceOfPlace(trip.places.front())) &&
                        traffic.merge(other, trip);
               }))
        streamed.push_back(trip);
    }
    // These come first, and so have the first claim on flags.
    std::vector<Ring> shared;
    for (const Trip &trip : streamed) {
      auto ring = llvm::find_if(
          shared, [&](const Ring &own) { return canShare(own, trip); });
      if (ring == shared.end())
        shared.push_back({{trip}, slotsFor(trip), /*isLocal=*/true});
      else
        ring->trips.push_back(trip);
    }
    llvm::append_range(shared, rings);
    return shared;
  }

  void place(ArrayRef<Ring> rings, Space space) const {
    int64_t end =
        packScratch(space, residentEndOf(phase, space), /*commits=*/true);
    SmallVector<int64_t> pitches = llvm::map_to_vector(
        rings, [&](const Ring &ring) { return ring.bytesIn(space); });
    for (auto [ring, pitch] : llvm::zip_equal(rings, pitches)) {
      for (const Trip &trip : ring.trips) {
        int64_t address = end;
        for (Value place : trip.places)
          if (cube::AllocOp alloc = allocOf(place);
              spaceOfPlace(place) == space && !alloc.getPitch()) {
            alloc.setAddress(
                std::exchange(address, address + alloc.getType().getBytes()));
            alloc.setSlots(ring.slots);
            if (ring.slots > 1 && pitch != alloc.getType().getBytes())
              alloc.setPitch(pitch);
          }
      }
      end += ring.slots * pitch;
    }
  }

  cube::PhaseOp phase;
  const Traffic &traffic;
  int64_t stages;
  runtime::cube::BySpace<bool> doubles{};
};

} // namespace

std::vector<Ring> layOut(cube::PhaseOp phase, const Traffic &traffic) {
  return Layout(phase, traffic).run();
}

} // namespace fractile
