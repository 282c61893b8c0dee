//===- BindResults.cpp - Hands returned tiles to the caller ---------------===//
//
// Guarantees a function without results. A returned argument needs nothing: the
// caller has it already.
//
//   return %c   ->   %r = tile.alloc result 0
//                    tile.move %c to %r
//                    return
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/TileBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_BINDRESULTS
#include "compiler/transforms/Passes.h.inc"

static void bindResults(func::ReturnOp ret) {
  TileBuilder builder(ret);
  for (auto [number, tile] : llvm::enumerate(ret.getOperands())) {
    if (isa<BlockArgument>(tile))
      continue;
    auto buffer = tile.getDefiningOp<AllocOp>();
    if (isComputed(tile)) {
      TileBuilder there(tile.getDefiningOp());
      buffer = there.store(tile).getDest().getDefiningOp<AllocOp>();
    } else if (!buffer || buffer.getResultNumber() || buffer.getPlace()) {
      StorageAttr storage = buffer ? buffer.getStorageAttr() : nullptr;
      buffer = builder.alloc(sizesOf(tile), typeOf(tile).getElementType());
      buffer.setStorageAttr(storage);
      builder.move(tile, buffer);
    }
    buffer.setResultNumber(number);
  }
  ret->setOperands({});
  func::FuncOp kernel = ret.getParentOp();
  kernel.setType(builder.getFunctionType(kernel.getArgumentTypes(), {}));
  kernel.removeResAttrsAttr();
}

namespace {
struct BindResults : impl::BindResultsBase<BindResults> {
  void runOnOperation() override {
    llvm::for_each(collect<func::ReturnOp>(getOperation()), bindResults);
  }
};
} // namespace

} // namespace fractile
