//===- RoundSharedHalves.cpp - One value for all its users ----------------===//
//
// In registers a half float is an `f32`, and only a store or a conversion
// rounds it. Later passes store a tile for some users, and compute it again for
// others. So each step behind a tile with several users is rounded here, which
// makes storing it change nothing.
//
//   %y = tile.apply add %a, %b   ->   %s = tile.apply add %a, %b
//                                     %y = tile.apply convert %s : (f16) -> f16
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/cpu/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ROUNDSHAREDHALVES
#include "compiler/cpu/Passes.h.inc"

/// An op counts once for each alias through which it reads the tile.
static bool isShared(Value tile) {
  llvm::SmallDenseSet<std::pair<Value, Operation *>> uses;
  for (Value alias : aliasesOf(tile))
    for (Operation *user : alias.getUsers())
      if (!isAlias(user))
        uses.insert({alias, user});
  return uses.size() > 1;
}

static void roundSteps(MapOp map) {
  for (ApplyOp step : collect<ApplyOp>(map)) {
    Type type = step.getType();
    if (!isNarrowFloat(type) || infoOf(step.getFunction()).isExact)
      continue;
    OpBuilder builder(step->getNextNode());
    auto rounded =
        ApplyOp::create(builder, step.getLoc(), type, Function::Convert,
                        /*is_unsigned=*/false, step.getResult());
    step.getResult().replaceAllUsesExcept(rounded, rounded);
  }
}

namespace {
struct RoundSharedHalves : impl::RoundSharedHalvesBase<RoundSharedHalves> {
  void runOnOperation() override {
    DenseSet<Value> behindShared;
    SmallVector<MapOp> maps = collect<MapOp>(getOperation());
    for (MapOp map : llvm::reverse(maps)) {
      if (!behindShared.contains(map) && !isShared(map))
        continue;
      roundSteps(map);
      for (Value input : map.getInputs())
        behindShared.insert(rootOf(input));
    }
  }
};
} // namespace

} // namespace fractile
