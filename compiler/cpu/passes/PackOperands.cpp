//===- PackOperands.cpp - Packs each block --------------------------------===//
//
// Needs `cpu.tile.mma`s. Copies each operand that the plan packs per block into
// a buffer of its `ProductForm`, at the place where the block is defined. The
// copy is a move, so it widens, transposes, un-blocks and evaluates maps on the
// way.
//
//   %b = tile.view ...            %b = tile.view ...
//   tile.loop {              ->   tile.move %b to %panels
//     cpu.tile.mma %a, %b ...         tile.loop { cpu.tile.mma %a, %panels ...
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/Passes.h"
#include "compiler/cpu/matmul/Packs.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/cpu/Passes.h.inc"

/// Where to pack `tile` for `mma`: outside the loops that leave it unchanged.
static Operation *placeToPack(Value tile, MmaOp mma) {
  Operation *place = mma;
  while (auto loop = dyn_cast<LoopOp>(place->getParentOp())) {
    if (loop.getRegion().isAncestor(tile.getParentRegion()) ||
        llvm::any_of(leavesOf(tile), [&](const Node &leaf) {
          return writesTo(loop, leaf.tile);
        }))
      break;
    place = loop;
  }
  return place;
}

/// Broadcasts load from any stride, so a strip of A that runs along M needs no
/// transpose if it fits L1.
static bool keepsItsGrain(MmaOp mma, const VectorIsa &isa) {
  PlanAttr plan = mma.getPlan();
  return plan.getScheme() == Scheme::Outer && plan.getMc() >= isa.lanes &&
         plan.getMc() * plan.getKc() * 4 <= isa.l1 &&
         llvm::all_of(leavesOf(mma.getLhs()), [](const Node &leaf) {
           return !isStridedAlong(Access::of(leaf.tile), 0);
         });
}

static void packOperands(MmaOp mma) {
  PlanAttr plan = mma.getPlan();
  StatementBuilder builder(mma);
  RhsPacker packer(builder, plan, mma.getLhs(), mma.getRhs());
  if (plan.getRhs() == Packing::PerBlock) {
    builder.setInsertionPoint(placeToPack(mma.getRhs(), mma));
    Value buffer = packer.alloc(plan.getKc(), plan.getNc());
    replaceOperand(mma.getRhsMutable(), packer.pack(mma.getRhs(), buffer));
  }
  if (plan.getLhs() == Packing::PerBlock) {
    builder.setInsertionPoint(mma);
    ProductForm form = ProductForm::isGrouped(plan.getScheme(), plan.getRhs())
                           ? packer.form
                           : packer.form.ungrouped();
    Value buffer =
        form.group == 1 && keepsItsGrain(mma, packer.isa)
            ? builder.alloc({plan.getMc(), plan.getKc()}, form.element,
                            {{1}, {plan.getMc()}})
            : allocRows(builder, plan.getMc(), plan.getKc(), form.element);
    Value packed = builder.corner(buffer, sizesOf(mma.getLhs()));
    builder.assign(mma.getLhs(), packed);
    replaceOperand(mma.getLhsMutable(), packed);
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
