//===- RefuseForeign.cpp - Refuses what the cube has no instruction for ---===//
//
// Changes nothing. Guarantees that only single numbers are `f64`, and that
// there is no scan or sort. For the cube, the language writes those two as
// loops.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Collect.h"
#include "compiler/cube/Passes.h"
#include "dialect/tile/Tile.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_REFUSEFOREIGN
#include "compiler/cube/Passes.h.inc"

static LogicalResult refuseDoubles(Value value, Location loc) {
  auto type = dyn_cast<TileType>(value.getType());
  if (!type || !type.getElementType().isF64() || type.getRank() == 0 ||
      isAlias(value.getDefiningOp()))
    return success();
  return emitError(loc, "the cube has no float64; cast the data first, as in "
                        "x.astype(np.float32), or use the target 'cpu'");
}

static LogicalResult refuseForeign(Operation *op) {
  if (isa<ScanOp, SortOp>(op))
    return op->emitOpError(
        "is for the CPU; trace the kernel under the cube's target");
  SmallVector<Value> made(op->getResults());
  if (auto kernel = dyn_cast<func::FuncOp>(op))
    llvm::append_range(made, kernel.getArguments());
  return success(llvm::all_of(made, [&](Value value) {
    return succeeded(refuseDoubles(value, op->getLoc()));
  }));
}

namespace {
struct RefuseForeign : impl::RefuseForeignBase<RefuseForeign> {
  void runOnOperation() override {
    if (getOperation()
            .walk<WalkOrder::PreOrder>(
                [](Operation *op) { return WalkResult(refuseForeign(op)); })
            .wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

} // namespace fractile
