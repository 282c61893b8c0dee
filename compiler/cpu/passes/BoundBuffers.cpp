//===- BoundBuffers.cpp - Gives small buffers a static size ---------------===//
//
// Where a local buffer's run-time sizes have small bounds, allocates for the
// bounds. Its strides are then constants, and it may live on the stack.
//
//   %t = tile.alloc [min(64, %n)]   ->   %room = tile.alloc : <64xf32>
//                                        %t = tile.view %room[0] [min(64, %n)]
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/TileBuilder.h"
#include "compiler/cpu/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_BOUNDBUFFERS
#include "compiler/cpu/Passes.h.inc"

constexpr int64_t kMostElements = 1 << 20;

static void bound(AllocOp alloc) {
  // A reshape may rely on there being no gaps.
  if (alloc.getType().hasStaticShape() || alloc.getResultNumber() ||
      isReshaped(alloc))
    return;
  Forms sizes = sizesOf(alloc);
  Forms bounds;
  int64_t room = kMostElements;
  for (const LinearForm &size : sizes) {
    int64_t most =
        std::max<int64_t>(upperBound(size).value_or(kMaxElements), 1);
    bounds.push_back(most);
    room /= most;
  }
  if (room == 0)
    return;
  TileBuilder builder(alloc);
  AllocOp buffer = builder.alloc(bounds, alloc.getType().getElementType());
  buffer.setStorageAttr(alloc.getStorageAttr());
  // Built from the same operands, so that its users see the same type.
  auto corner = ViewOp::create(
      builder, buffer,
      SmallVector<OpFoldResult>(sizes.size(), builder.getIndexAttr(0)),
      getMixedValues(alloc.getType().getShape(), alloc.getSizes(), builder),
      builder.getMultiDimIdentityMap(sizes.size()), /*padded=*/false);
  alloc.replaceAllUsesWith(corner.getResult());
  alloc.erase();
}

namespace {
struct BoundBuffers : impl::BoundBuffersBase<BoundBuffers> {
  void runOnOperation() override {
    llvm::for_each(collect<AllocOp>(getOperation()), bound);
  }
};
} // namespace

} // namespace fractile
