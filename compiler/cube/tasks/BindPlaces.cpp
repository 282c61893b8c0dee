//===- BindPlaces.cpp - Gives each placed tile a buffer -------------------===//
//
// Guarantees that no `tile.place` is left. A tile that must pass through a
// buffer becomes a local one with that `place`, which fusion then leaves alone.
//
//   %e = tile.map(%x)             %t = tile.alloc {place = "UB"}
//   tile.place %e in "UB"   ->    tile.move %e to %t
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/TileBuilder.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_BINDPLACES
#include "compiler/cube/Passes.h.inc"

static bool isOnlyAnOperand(Value tile, PlaceOp place) {
  return llvm::all_of(usersOf(tile), [&](Operation *user) {
    return isa<MatmulOp, PlaceOp>(user) ||
           !place->getParentRegion()->isAncestor(user->getParentRegion());
  });
}

/// The copy takes over the uses that follow.
static FailureOr<AllocOp> copyForPlace(PlaceOp place) {
  Value tile = place.getTile();
  auto follows = [&](Operation *user) {
    Operation *outer = place->getBlock()->findAncestorOpInBlock(*user);
    return outer != nullptr && place->isBeforeInBlock(outer);
  };
  for (Operation *user : usersOf(tile))
    if (follows(user) &&
        (writesTo(user, tile) || isWrittenBetween(tile, place, user)))
      return emitError(place.getLoc(),
                       "a view or an argument that is placed in ")
             << place.getBuffer()
             << " cannot be written while it is in use; place a tile of the "
                "kernel's own";
  auto copy = TileBuilder(place).copyOf(tile).getDefiningOp<AllocOp>();
  tile.replaceUsesWithIf(copy, [&](OpOperand &use) {
    return follows(use.getOwner()) && !isa<func::ReturnOp>(use.getOwner());
  });
  return copy;
}

static LogicalResult bindPlace(PlaceOp place) {
  Value tile = place.getTile();
  std::optional<cube::Space> space =
      cube::symbolizeSpace(place.getBuffer().lower());
  if (!space || !llvm::is_contained({cube::Space::GM, cube::Space::L1,
                                     cube::Space::L0C, cube::Space::UB},
                                    *space))
    return place.emitOpError("takes L1, L0C, UB or GM");
  auto buffer = tile.getDefiningOp<AllocOp>();
  bool isWritten = writesTo(place->getParentOfType<func::FuncOp>(), tile);
  // These go that way as they are.
  if (space == cube::Space::L0C && tile.getDefiningOp<MatmulOp>() && !isWritten)
    return success();
  if (!buffer && !isComputed(rootOf(tile)) && space == cube::Space::GM)
    return success();
  if (!buffer && !isComputed(rootOf(tile)) && space == cube::Space::L1 &&
      isOnlyAnOperand(tile, place)) {
    for (Operation *user : usersOf(tile))
      user->setAttr(kThroughL1Attr, UnitAttr::get(place.getContext()));
    return success();
  }

  if (isComputed(tile)) {
    buffer = TileBuilder(tile.getDefiningOp())
                 .store(tile)
                 .getDest()
                 .getDefiningOp<AllocOp>();
  } else if (!buffer || buffer.getPlace().value_or(place.getBuffer()) !=
                            place.getBuffer()) {
    FailureOr<AllocOp> copy = copyForPlace(place);
    if (failed(copy))
      return failure();
    buffer = *copy;
  }
  buffer->setLoc(place.getLoc());
  buffer.setPlace(nameOf(*space));
  return success();
}

namespace {
struct BindPlaces : impl::BindPlacesBase<BindPlaces> {
  void runOnOperation() override {
    for (PlaceOp place : collect<PlaceOp>(getOperation())) {
      if (failed(bindPlace(place)))
        return signalPassFailure();
      place.erase();
    }
  }
};
} // namespace

} // namespace fractile
