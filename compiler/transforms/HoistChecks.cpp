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
#include "compiler/transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_HOISTCHECKS
#include "compiler/transforms/Passes.h.inc"

namespace {

class Rehearsal {
public:
  /// Builds before `place` a copy of what is inside `scope`.
  Rehearsal(Operation *scope, Operation *place)
      : scope(scope), written(rootsWrittenBy(scope)), builder(place) {}

  /// Copies the index arithmetic and control flow of `op`, and moves its checks
  /// into the copy. What no check needs is left for `tile-simplify`.
  void add(Operation *op) {
    if (!canCopy(op))
      return;
    Operation *copy = builder.cloneWithoutRegions(*op, copies);
    for (auto [region, regionCopy] :
         llvm::zip_equal(op->getRegions(), copy->getRegions()))
      for (Block &inner : region) {
        OpBuilder::InsertionGuard guard(builder);
        Block *innerCopy = builder.createBlock(&regionCopy);
        for (BlockArgument argument : inner.getArguments())
          copies.map(argument, innerCopy->addArgument(argument.getType(),
                                                      argument.getLoc()));
        for (Operation &each : llvm::make_early_inc_range(inner))
          add(&each);
      }
    if (isa<CheckOp>(op))
      op->erase();
  }

private:
  bool isAvailable(Value value) const {
    return copies.contains(value) || value.getDefiningOp<DimOp>() ||
           (isa<BlockArgument>(value) && isa<TileType>(value.getType())) ||
           !scope->isAncestor(value.getParentBlock()->getParentOp());
  }

  bool canCopy(Operation *op) const {
    if (!llvm::all_of(op->getOperands(),
                      [&](Value value) { return isAvailable(value); }))
      return false;
    if (auto load = dyn_cast<LoadOp>(op))
      return !written.contains(rootOf(load.getSource()));
    return isa<LoopOp, scf::IfOp, CheckOp>(op) ||
           (isMemoryEffectFree(op) && !isa<func::ReturnOp>(op));
  }

  Operation *scope;
  DenseSet<Value> written;
  OpBuilder builder;
  IRMapping copies;
};

} // namespace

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
    whole.add(&op);
  for (LoopOp loop : llvm::reverse(loops))
    if (!isOnDevice(loop) && !collect<CheckOp>(loop).empty())
      Rehearsal(loop, loop).add(loop);
}

namespace {
struct HoistChecks : impl::HoistChecksBase<HoistChecks> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), hoistChecks);
  }
};
} // namespace

} // namespace fractile
