//===- ZeroPadding.cpp - Clears the padding of blocked outputs ------------===//
//
// Guarantees that a blocked result, or argument which the kernel writes, has
// zeros in its padding afterwards. For 69 rows in blocks of 16:
//
//   %pad = tile.view padded %out[69, 0] [11, 112]
//   tile.move <zeros> to %pad
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/TileBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ZEROPADDING
#include "compiler/transforms/Passes.h.inc"

static void zeroPadding(func::FuncOp kernel, Value buffer) {
  TileBuilder builder(kernel.front().getTerminator());
  Forms sizes = sizesOf(buffer);
  Access storage = Access::of(buffer);
  storage.padded = true;
  for (auto [axis, layout] : llvm::enumerate(layoutOf(buffer).getAxes()))
    if (layout.isBlocked())
      storage.sizes[axis] =
          builder.ceilDivide(sizes[axis], layout.block) * layout.block;

  for (auto [axis, size] : llvm::enumerate(sizes)) {
    if (storage.sizes[axis] == size)
      continue;
    Access padding = storage;
    padding.slice(axis, size, storage.sizes[axis] - size);
    builder.fillWithZero(padding);
    storage.sizes[axis] = size;
  }
}

namespace {
struct ZeroPadding : impl::ZeroPaddingBase<ZeroPadding> {
  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      DenseSet<Value> written = rootsWrittenBy(kernel);
      for (Value argument : kernel.getArguments())
        if (written.contains(argument))
          zeroPadding(kernel, argument);
      for (AllocOp alloc : collect<AllocOp>(kernel))
        if (alloc.getResultNumber())
          zeroPadding(kernel, alloc);
    }
  }
};
} // namespace

} // namespace fractile
