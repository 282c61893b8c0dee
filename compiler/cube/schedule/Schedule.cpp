//===- Schedule.cpp - Gives a phase its slots, addresses and flags --------===//
//
// Needs unscheduled phases. Guarantees an address for each buffer (Rings.h),
// flags and barriers between all the uses that conflict (Flags.h), and no tile
// in GM that is defined within a phase.
//
//   %a = cube.alloc        %slot = cube.turn 0 of %c2
//   cube.copy %x to %a     %both = cube.alloc at 0 slots 2
//                     ->   %a = cube.slot %both[%slot]
//                          cube.wait_flag mte1 -> mte2, 0 + %slot
//                          cube.copy %x to %a
//
//===----------------------------------------------------------------------===//

#include "compiler/cube/Passes.h"
#include "compiler/cube/schedule/Flags.h"
#include "compiler/cube/schedule/Rehearse.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SCHEDULE
#include "compiler/cube/Passes.h.inc"

/// The greatest size that each axis of each local tile in GM will have.
static DenseMap<Value, Forms> greatestSizes(cube::PhaseOp phase) {
  DenseMap<Value, Forms> sizes;
  SmallVector<AllocOp> tiles = collect<AllocOp>(phase);
  DenseMap<Value, uint64_t> counters;
  if (llvm::any_of(tiles,
                   [](AllocOp tile) { return !tile.getSizes().empty(); }))
    rehearse(phase, [&](Rehearsal &rehearsal, Operation *op) {
      if (auto tile = dyn_cast<AllocOp>(op))
        for (Value size : tile.getSizes())
          cube::MostOp::create(
              rehearsal.builder, op->getLoc(), rehearsal.builder.getI64Type(),
              counters.try_emplace(size, counters.size()).first->second,
              rehearsal.copies.lookupOrDefault(size));
    });
  IndexBuilder builder(phase);
  for (AllocOp tile : tiles)
    for (auto [axis, size] : llvm::enumerate(tile.getType().getShape())) {
      LinearForm &own = sizes[tile].emplace_back(size);
      if (ShapedType::isDynamic(size))
        own = ask<cube::MostOp>(
            builder,
            counters.lookup(
                tile.getSizes()[tile.getType().getDynamicDimIndex(axis)]),
            builder.value(0));
    }
  return sizes;
}

/// Makes a task's own tile one slot of a workspace for all the cores.
static void moveToWorkspace(AllocOp tile, Forms sizes, int64_t slots,
                            Value slot) {
  auto phase = tile->getParentOfType<cube::PhaseOp>();
  LinearForm number = LinearForm::ofAtom(phase.getBody()->getArgument(0));
  LinearForm count = LinearForm::of(phase.getCores());
  if (auto region = tile->getParentOfType<cube::OnOp>()) {
    number = number * coresInBlock(chipOf(phase), region.getUnit()) +
             LinearForm::ofAtom(region.getHalf());
    count = count * coresInBlock(chipOf(phase), region.getUnit());
  }
  sizes.insert(sizes.begin(), count * slots);
  TileBuilder builder(phase);
  builder.setLoc(tile.getLoc());
  AllocOp workspace = builder.alloc(sizes, tile.getType().getElementType());
  workspace.setStorageAttr(withOuterAxis(storageOf(tile)));
  Access own = Access::of(workspace);
  own.select(0, number * slots + (slot ? LinearForm::ofAtom(slot) : 0));
  own.sizes = sizesOf(tile);
  builder.setInsertionPoint(tile);
  auto view = builder.view(own).getDefiningOp<ViewOp>();
  // Its users keep their types, though a dynamic size may have become a
  // constant.
  view.setStaticSizes(tile.getType().getShape());
  view.getSizesMutable().assign(tile.getSizes());
  view.getResult().setType(tile.getType());
  tile.replaceAllUsesWith(view.getResult());
  tile.erase();
}

/// Gives the slot of each trip, by its first place.
static DenseMap<Value, Value> takeSlots(ArrayRef<Ring> rings) {
  DenseMap<Value, Value> slots;
  for (auto [id, ring] : llvm::enumerate(rings))
    for (const Trip &trip : ring.trips) {
      if (ring.slots == 1)
        continue;
      IndexBuilder builder(trip.places.front().getDefiningOp());
      Value slot = cube::TurnOp::create(builder, builder.getIndexType(), id,
                                        builder.value(ring.slots));
      slots[trip.places.front()] = slot;
      for (Value place :
           ring.isOnChip() ? ArrayRef(trip.places) : ArrayRef<Value>()) {
        builder.setInsertionPointAfterValue(place);
        auto own = cube::SlotOp::create(builder, place.getType(), place, slot);
        place.replaceAllUsesExcept(own, own);
      }
    }
  return slots;
}

static LogicalResult schedule(cube::PhaseOp phase) {
  for (AllocOp tile : collect<AllocOp>(phase))
    eraseIfUnused(tile);
  for (cube::AllocOp alloc : collect<cube::AllocOp>(phase))
    if (alloc.use_empty())
      alloc.erase();
    else if (llvm::any_of(alloc->getUsers(), llvm::IsaPred<cube::SlotOp>))
      return alloc.emitOpError(
          "gets its slots from the compiler in an unscheduled phase");
  FailureOr<Traffic> traffic = Traffic::of(phase);
  if (failed(traffic))
    return failure();
  std::vector<Ring> rings = layOut(phase, *traffic);
  DenseMap<Value, Value> slots = takeSlots(rings);
  insertFlags(phase, rings, slots);
  llvm::for_each(traffic->conflicts, insertBarrier);

  DenseMap<Value, Forms> sizes = greatestSizes(phase);
  for (const Ring &ring : rings)
    if (Value place = ring.trips.front().places.front();
        !ring.isOnChip() && place.getParentBlock() == ring.trips.front().block)
      moveToWorkspace(place.getDefiningOp<AllocOp>(), sizes.lookup(place),
                      ring.slots, slots.lookup(place));
  phase.walk([](cube::AllocOp alloc) { alloc.setKept(false); });
  phase.setUnscheduled(false);
  phase.setOneSlot(false);
  return success();
}

namespace {
struct Schedule : impl::ScheduleBase<Schedule> {
  void runOnOperation() override {
    for (cube::PhaseOp phase : collect<cube::PhaseOp>(getOperation()))
      if (phase.getUnscheduled() && failed(schedule(phase)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
