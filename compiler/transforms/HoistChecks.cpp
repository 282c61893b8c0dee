//===- HoistChecks.cpp - Checks before writing ----------------------------===//
//
// Moves every check that needs no data which the kernel writes into a copy of
// the kernel's loops that runs first and writes nothing. A bad call then fails
// with its outputs intact, and the real loops are free to merge and run in
// parallel. The checks that are left go ahead of a loop in the same way.
//
//   tile.loop %i in %n {           tile.loop %i in %n { tile.check ... }
//     tile.check ...         ->    tile.loop %i in %n { tile.move ... }
//     tile.move ...
//   }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/builders/Rehearsal.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_HOISTCHECKS
#include "compiler/transforms/Passes.h.inc"

static void moveChecks(Rehearsal &rehearsal, Operation *outer) {
  rehearsal.add(outer, [&](Operation *op) {
    bool moves = isa<CheckOp>(op) && rehearsal.copy(op) != nullptr;
    if (moves)
      op->erase();
    return moves;
  });
}

static void hoistChecks(func::FuncOp kernel) {
  if (collect<CheckOp>(kernel).empty())
    return;
  SmallVector<LoopOp> loops = collect<LoopOp>(kernel);
  for (DimOp dim : collect<DimOp>(kernel))
    dim->moveBefore(&kernel.front().front());
  auto rest = llvm::find_if_not(kernel.front(), llvm::IsaPred<DimOp>);
  // The first op may be a check, which cannot mark the place once it has moved.
  OpBuilder builder(&*rest);
  Rehearsal whole(kernel,
                  arith::ConstantIndexOp::create(builder, kernel.getLoc(), 0));
  for (Operation &op :
       llvm::make_early_inc_range(llvm::make_range(rest, kernel.front().end())))
    moveChecks(whole, &op);
  for (LoopOp loop : llvm::reverse(loops))
    if (!isOnDevice(loop) && !collect<CheckOp>(loop).empty()) {
      Rehearsal own(loop, loop);
      moveChecks(own, loop);
    }
}

namespace {
struct HoistChecks : impl::HoistChecksBase<HoistChecks> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), hoistChecks);
  }
};
} // namespace

} // namespace fractile
