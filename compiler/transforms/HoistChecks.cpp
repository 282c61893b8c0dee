//===- HoistChecks.cpp - Checks before writing ----------------------------===//
//
// Moves every check that needs no tensor's data into a copy of the kernel's
// loops that runs first and touches no memory. A bad call then fails with its
// outputs intact, and the real loops are free to merge and run in parallel.
//
//   tile.loop %i in %n {           tile.loop %i in %n { tile.check ... }
//     tile.check ...         ->    tile.loop %i in %n { tile.move ... }
//     tile.move ...
//   }
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_HOISTCHECKS
#include "compiler/Passes.h.inc"

/// Copies the index arithmetic and control flow of `block`, and moves its
/// checks into the copy. What no check needs is left for `tile-simplify`.
static void rehearse(OpBuilder &builder, Block &block, IRMapping &copies) {
  auto isCopied = [&](Value value) { return copies.contains(value); };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (!llvm::all_of(op->getOperands(), isCopied) ||
        isa<MapOp, AllocOp, cube::PhaseOp, func::ReturnOp>(op))
      continue;
    Operation *copy = builder.cloneWithoutRegions(*op, copies);
    for (auto [region, regionCopy] :
         llvm::zip_equal(op->getRegions(), copy->getRegions()))
      for (Block &inner : region) {
        OpBuilder::InsertionGuard guard(builder);
        Block *innerCopy = builder.createBlock(&regionCopy);
        for (BlockArgument argument : inner.getArguments())
          copies.map(argument, innerCopy->addArgument(argument.getType(),
                                                      argument.getLoc()));
        rehearse(builder, inner, copies);
      }
    if (isa<CheckOp>(op))
      op->erase();
  }
}

namespace {
struct HoistChecks : impl::HoistChecksBase<HoistChecks> {
  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      if (collect<CheckOp>(kernel).empty())
        continue;
      Block rehearsal;
      OpBuilder builder(&getContext());
      builder.setInsertionPointToEnd(&rehearsal);
      IRMapping copies;
      rehearse(builder, kernel.front(), copies);
      kernel.front().getOperations().splice(kernel.front().begin(),
                                            rehearsal.getOperations());
    }
  }
};
} // namespace

} // namespace fractile
