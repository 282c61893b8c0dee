//===- RuntimeCalls.cpp - Builds calls through the runtime's table --------===//

#include "compiler/emit/RuntimeCalls.h"

#include "runtime/abi/Abi.h"

using namespace mlir;

namespace fractile {

RuntimeBuilder::RuntimeBuilder(Operation *op)
    : IndexBuilder(op), function(op->getParentOfType<LLVM::LLVMFuncOp>()) {}

Value RuntimeBuilder::toAbi(Value value) {
  if (!value.getType().isIndex())
    return value;
  return arith::IndexCastOp::create(*this, getI64Type(), value);
}

Value RuntimeBuilder::fieldAddress(Value pointer, size_t offset) {
  return LLVM::GEPOp::create(*this, pointerType(), getI8Type(), pointer,
                             LLVM::GEPArg(static_cast<int32_t>(offset)));
}

Value RuntimeBuilder::loadField(Value pointer, size_t offset, Type type) {
  Value field =
      LLVM::LoadOp::create(*this, type.isIndex() ? getI64Type() : type,
                           fieldAddress(pointer, offset));
  return type.isIndex() ? arith::IndexCastOp::create(*this, type, field)
                        : field;
}

Value RuntimeBuilder::reserveSlots(int64_t count) {
  InsertionGuard guard(*this);
  Value size = i64(std::max<int64_t>(count, 1));
  setInsertionPointAfterValue(size);
  return LLVM::AllocaOp::create(*this, pointerType(), getI64Type(), size);
}

void RuntimeBuilder::storeSlot(Value slots, size_t slot, Value value) {
  LLVM::StoreOp::create(*this, toAbi(value),
                        fieldAddress(slots, slot * sizeof(int64_t)));
}

Value RuntimeBuilder::spill(ValueRange values) {
  Value slots = reserveSlots(std::ssize(values));
  for (auto [slot, value] : llvm::enumerate(values))
    storeSlot(slots, slot, value);
  return slots;
}

Value RuntimeBuilder::call(size_t offset, Type result, ValueRange arguments) {
  Value context = function.getArgument(0);
  Value table =
      loadField(context, offsetof(runtime::Context, table), pointerType());
  SmallVector<Value> operands{loadField(table, offset, pointerType()), context};
  for (Value argument : arguments)
    operands.push_back(toAbi(argument));
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return LLVM::CallOp::create(*this, type, operands).getResult();
}

LLVM::LLVMFuncOp createAbiFunction(OpBuilder &builder, Location loc,
                                   StringRef name, ArrayRef<Type> arguments) {
  auto function = LLVM::LLVMFuncOp::create(
      builder, loc, name,
      LLVM::LLVMFunctionType::get(builder.getI32Type(), arguments));
  function.setNoUnwind(true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  LLVM::ReturnOp::create(
      builder, loc,
      LLVM::ConstantOp::create(builder, loc, builder.getI32IntegerAttr(0)));
  return function;
}

} // namespace fractile
