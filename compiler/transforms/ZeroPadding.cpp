//===- ZeroPadding.cpp - Clears the padding of blocked outputs ------------===//
//
// Guarantees that a blocked argument which the kernel writes has zeros in its
// padding afterwards. For 69 rows in blocks of 16:
//
//   %pad = tile.view padded %out[69, 0] [11, 112]
//   tile.move <zeros> to %pad
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/support/TileBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ZEROPADDING
#include "compiler/Passes.h.inc"

static void zeroPadding(func::FuncOp kernel, Value argument) {
  ArrayRef<int64_t> shape = typeOf(argument).getShape();
  Access storage = Access::of(argument);
  storage.padded = true;
  for (auto [axis, layout] : llvm::enumerate(layoutOf(argument).getAxes()))
    storage.sizes[axis] =
        llvm::divideCeilSigned(shape[axis], layout.block) * layout.block;

  TileBuilder builder(kernel.front().getTerminator());
  for (auto [axis, size] : llvm::enumerate(shape)) {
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
    for (auto kernel : getOperation().getOps<func::FuncOp>())
      for (Value argument : kernel.getArguments())
        if (llvm::any_of(layoutOf(argument).getAxes(),
                         std::mem_fn(&AxisLayout::isBlocked)) &&
            writesTo(kernel, argument))
          zeroPadding(kernel, argument);
  }
};
} // namespace

} // namespace fractile
