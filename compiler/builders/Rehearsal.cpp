//===- Rehearsal.cpp - Runs through some loops ahead of time --------------===//

#include "compiler/builders/Rehearsal.h"

#include "compiler/analysis/Access.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Rehearsal::Rehearsal(Operation *scope, Operation *place)
    : builder(place), scope(scope), written(rootsWrittenBy(scope)) {}

bool Rehearsal::has(ValueRange values) const {
  return llvm::all_of(values, [&](Value value) {
    return copies.contains(value) || value.getDefiningOp<DimOp>() ||
           (isa<BlockArgument>(value) && isa<TileType>(value.getType())) ||
           !isDefinedIn(value, scope);
  });
}

Operation *Rehearsal::copy(Operation *op) {
  return has(op->getOperands()) ? builder.cloneWithoutRegions(*op, copies)
                                : nullptr;
}

void Rehearsal::add(Operation *op, Visitor visit) {
  if (visit(op))
    return;
  auto load = dyn_cast<LoadOp>(op);
  bool isWanted =
      load ? !written.contains(rootOf(load.getSource()))
           : isa<LoopOp, scf::IfOp>(op) ||
                 (op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
                  !isa<func::ReturnOp>(op));
  Operation *own = isWanted ? copy(op) : nullptr;
  if (own == nullptr)
    return;
  for (auto [region, regionCopy] :
       llvm::zip_equal(op->getRegions(), own->getRegions()))
    for (Block &inner : region) {
      OpBuilder::InsertionGuard guard(builder);
      Block *innerCopy = builder.createBlock(&regionCopy);
      for (BlockArgument argument : inner.getArguments())
        copies.map(argument, innerCopy->addArgument(argument.getType(),
                                                    argument.getLoc()));
      for (Operation &each : llvm::make_early_inc_range(inner))
        add(&each, visit);
    }
}

} // namespace fractile
