//===- AddressBuilder.cpp - Builds the addresses of elements --------------===//

#include "compiler/builders/AddressBuilder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Value AddressBuilder::baseOf(Value tile) {
  Value root = rootOf(tile);
  return shared<AddressOp>(root, {}, 0, [&] {
    return AddressOp::create(*this, getType<LLVM::LLVMPointerType>(), root);
  });
}

LinearForm AddressBuilder::strideOf(Value root, unsigned axis) {
  int64_t stride = layoutOf(root).getAxes()[axis].simplified().stride;
  if (ShapedType::isStatic(stride))
    return LinearForm(stride) * typeOf(root).getElementBytes();
  if (auto reshape = root.getDefiningOp<ReshapeOp>()) {
    ArrayRef<int64_t> along = reshape.getAlongAttr();
    if (axis + 1 < along.size() && along[axis + 1] == along[axis])
      return multiply(strideOf(root, axis + 1), sizesOf(root)[axis + 1]);
    return along[axis] < 0
               ? 0
               : strideAlong(Access::of(reshape.getSource()), along[axis]);
  }
  return LinearForm::ofAtom(shared<StrideOp>(root, {}, axis, [&] {
    return StrideOp::create(*this, getIndexType(), root, axis);
  }));
}

LinearForm AddressBuilder::byteOffset(Value root, unsigned axis,
                                      const LinearForm &index) {
  AxisLayout layout = layoutOf(root).getAxes()[axis].simplified();
  if (!layout.isBlocked())
    return multiply(index, strideOf(root, axis));
  LinearForm block = divide(index, layout.block);
  return multiply(block, strideOf(root, axis)) +
         (index - block * layout.block) * layout.inner *
             typeOf(root).getElementBytes();
}

LinearForm AddressBuilder::strideAlong(const Access &access, unsigned axis) {
  std::optional<unsigned> rootAxis = access.rootAxisOf(axis);
  if (!rootAxis)
    return 0;
  return strideOf(access.root, *rootAxis) *
         access.coordinates[*rootAxis].walk.step;
}

LinearForm AddressBuilder::originOf(Value root) {
  auto reshape = root.getDefiningOp<ReshapeOp>();
  if (!reshape)
    return 0;
  Access source = Access::of(reshape.getSource());
  return offsetOf(source, Forms(source.rank()));
}

LinearForm AddressBuilder::offsetOf(const Access &access,
                                    ArrayRef<LinearForm> index) {
  LinearForm bytes = originOf(access.root);
  for (auto [rootAxis, coordinate] : llvm::enumerate(access.coordinates))
    bytes += byteOffset(access.root, rootAxis, coordinate.at(index));
  return bytes;
}

Value AddressBuilder::address(const Access &access,
                              ArrayRef<LinearForm> index) {
  return offsetBy(baseOf(access.root), offsetOf(access, index));
}

Value AddressBuilder::offsetBy(Value pointer, const LinearForm &bytes) {
  // One step for each loop level, outermost first, so that inner loops share
  // what outer ones computed and a constant ends up in the addressing mode.
  auto advance = [&](const LinearForm &distance) {
    Value index = value(distance);
    Value step = shared<arith::IndexCastOp>(index, {}, 0, [&] {
      return createOrFold<arith::IndexCastOp>(getI64Type(), index);
    });
    pointer = shared<LLVM::GEPOp>(pointer, step, 0, [&] {
      return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer,
                                 step);
    });
  };
  for (auto [atom, factor] : bytes.terms())
    advance(LinearForm::ofAtom(atom) * factor);
  int64_t rest = bytes.constantTerm();
  if (!llvm::isInt<LLVM::kGEPConstantBitWidth>(rest))
    advance(rest);
  else if (rest != 0)
    return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer,
                               LLVM::GEPArg(static_cast<int32_t>(rest)));
  return pointer;
}

} // namespace fractile
