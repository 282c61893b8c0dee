//===- Buffers.cpp - What any emitter needs to know of a local tile -------===//

#include "compiler/emit/Buffers.h"

#include "compiler/analysis/Access.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace fractile {

using namespace tile;

std::optional<int64_t> staticBytes(AllocOp alloc) {
  TileType type = alloc.getType();
  if (!type.hasStaticShape() ||
      llvm::any_of(layoutOf(alloc).getAxes(), [](const AxisLayout &axis) {
        return ShapedType::isDynamic(axis.stride);
      }))
    return std::nullopt;
  if (type.getNumElements() == 0)
    return 0;
  int64_t last = 0;
  for (auto [axis, size] :
       llvm::zip_equal(layoutOf(alloc).getAxes(), type.getShape()))
    last +=
        (size - 1) / axis.block * axis.stride + (axis.block - 1) * axis.inner;
  return (last + 1) * type.getElementBytes();
}

Operation *lastUse(Value buffer) {
  Operation *last = buffer.getDefiningOp();
  for (SmallVector<Value> aliases{buffer}; !aliases.empty();)
    for (Operation *user : aliases.pop_back_val().getUsers()) {
      if (isa<AddressOp, LLVM::GEPOp>(user))
        aliases.push_back(user->getResult(0));
      Operation *outer = buffer.getParentBlock()->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(outer))
        last = outer;
    }
  return last;
}

LinearForm blocksAlong(IndexBuilder &builder, AllocOp alloc, int64_t axis) {
  LinearForm size = sizesOf(alloc)[axis];
  int64_t block = storageOf(alloc).getBlocks()[axis];
  return block == 1 ? size : builder.ceilDivide(size, block);
}

Value strideInBytes(IndexBuilder &builder, AllocOp alloc, int64_t axis) {
  StorageAttr storage = storageOf(alloc);
  LinearForm stride = alloc.getType().getElementBytes();
  for (int64_t block : storage.getBlocks())
    stride = stride * block;
  for (int64_t inner : llvm::reverse(storage.getOrder())) {
    if (inner == axis)
      break;
    stride = builder.multiply(stride, blocksAlong(builder, alloc, inner));
  }
  return builder.value(stride);
}

} // namespace fractile
