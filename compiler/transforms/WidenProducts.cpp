//===- WidenProducts.cpp - Keeps long products whole ----------------------===//
//
// An integer product that may not fit 32 bits, and that is only converted,
// gets 64. It then reaches its conversions whole, even through a buffer.
// `tile-cut-long-products` computes it.
//
//   %p = tile.matmul ... -> <8x8xi32>        %p = tile.matmul ... -> <8x8xi64>
//   %y = tile.map(%p) { convert }      ->    %y = tile.map(%p) { convert }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Statement.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_WIDENPRODUCTS
#include "compiler/transforms/Passes.h.inc"

static void widen(MatmulOp matmul) {
  if (!mayOverflow(matmul))
    return;
  SmallVector<Value> aliases = aliasesOf(matmul);
  SmallVector<MapOp> conversions;
  for (Value alias : aliases)
    for (Operation *user : alias.getUsers()) {
      if (isAlias(user))
        continue;
      auto map = dyn_cast<MapOp>(user);
      if (!map || !onlyConverts(map) ||
          map.getType().getElementType() == sumTypeOf(matmul))
        return;
      conversions.push_back(map);
    }
  Type wide = IntegerType::get(matmul.getContext(), 64);
  for (Value alias : aliases)
    alias.setType(typeOf(alias).clone(wide));
  for (MapOp map : conversions)
    map.getBody()->getArgument(0).setType(wide);
}

namespace {
struct WidenProducts : impl::WidenProductsBase<WidenProducts> {
  void runOnOperation() override {
    llvm::for_each(collect<MatmulOp>(getOperation()), widen);
  }
};
} // namespace

} // namespace fractile
