//===- Products.cpp - How a micro-kernel multiplies -----------------------===//

#include "compiler/cpu/isa/Products.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace fractile {

ProductForm ProductForm::of(Type lhs, Type rhs, const VectorIsa &isa) {
  Builder builder(lhs.getContext());
  if (!lhs.isInteger())
    return {lhs.isF64() ? lhs : builder.getF32Type()};
  if (!isa.pairsIntrinsic.empty())
    return {builder.getI16Type(), 2};
  if (isa.hasByteDots && lhs == rhs && lhs.isInteger(8))
    return {lhs, 4};
  return {builder.getI32Type()};
}

ProductForm ProductForm::ungrouped() const {
  return !element.isInteger()
             ? *this
             : ProductForm{IntegerType::get(element.getContext(), 32)};
}

Value ProductForm::multiplyAdd(VectorBuilder &builder, Value lhs, Value rhs,
                               Value sum) const {
  if (!element.isInteger())
    return vector::FMAOp::create(builder, lhs, rhs, sum);
  if (group == 1 && builder.isa.pairsIntrinsic.empty())
    return arith::AddIOp::create(builder, sum,
                                 arith::MulIOp::create(builder, lhs, rhs));
  auto call = [&](StringRef name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(builder, sum.getType(),
                                         builder.getStringAttr(name), operands)
        .getResult(0);
  };
  // A pair with one half cleared is still cheaper than a 32-bit multiply.
  if (group == 1)
    return ProductForm{builder.getI16Type(), 2}.multiplyAdd(
        builder,
        arith::AndIOp::create(
            builder, lhs,
            builder.splatConstant(builder.getI32IntegerAttr(0xffff),
                                  widthOf(lhs))),
        rhs, sum);
  Type elements = withWidth(tile::getSignless(element), widthOf(sum) * group);
  lhs = builder.createOrFold<LLVM::BitcastOp>(elements, lhs);
  rhs = builder.createOrFold<LLVM::BitcastOp>(elements, rhs);
  if (group == 2)
    return arith::AddIOp::create(builder, sum,
                                 call(builder.isa.pairsIntrinsic, {lhs, rhs}));
  return call(element.isUnsignedInteger() ? "llvm.aarch64.neon.udot"
                                          : "llvm.aarch64.neon.sdot",
              {sum, lhs, rhs});
}

} // namespace fractile
