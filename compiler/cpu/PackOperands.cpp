//===- PackOperands.cpp - Packs each block --------------------------------===//
//
// Needs `tile.mma`s. Copies each operand that the plan packs per block into an
// fp32 buffer, at the place where the block is defined. The copy is a move, so
// it widens, transposes, un-blocks and evaluates maps on the way.
//
//   %b = tile.view ...            %b = tile.view ...
//   tile.loop {              ->   tile.move %b to %panels
//     tile.mma %a, %b ...         tile.loop { tile.mma %a, %panels ...
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/cpu/Packs.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/Passes.h.inc"

/// Where to pack `tile` for `mma`: outside the loops that leave it unchanged.
static Operation *placeToPack(Value tile, MmaOp mma) {
  Operation *place = mma;
  while (auto loop = dyn_cast<LoopOp>(place->getParentOp())) {
    if (loop.getRegion().isAncestor(tile.getParentRegion()) ||
        llvm::any_of(leavesOf(tile), [&](const Node &leaf) {
          return writesTo(loop, rootOf(leaf.tile));
        }))
      break;
    place = loop;
  }
  return place;
}

static void packOperands(MmaOp mma) {
  CpuPlanAttr plan = mma.getPlan();
  const VectorIsa &isa = CpuTarget::of(mma).isa;
  TileBuilder builder(mma);
  if (plan.getRhs() == Packing::PerBlock) {
    builder.setInsertionPoint(placeToPack(mma.getRhs(), mma));
    Value buffer = allocRhs(builder, plan, isa, plan.getKc(), plan.getNc());
    mma.getRhsMutable().set(packRhs(builder, plan, isa, mma.getRhs(), buffer));
  }
  if (plan.getLhs() == Packing::PerBlock) {
    builder.setInsertionPoint(mma);
    Value buffer = allocRows(builder, plan.getMc(), plan.getKc());
    Value packed = builder.corner(buffer, sizesOf(mma.getLhs()));
    builder.move(mma.getLhs(), packed);
    mma.getLhsMutable().set(packed);
  }
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  void runOnOperation() override {
    llvm::for_each(collect<MmaOp>(getOperation()), packOperands);
  }
};
} // namespace

} // namespace fractile
