//===- RuntimeCalls.h - Builds calls through the runtime's table -*- C++ -*-==//

#ifndef FRACTILE_COMPILER_EMIT_RUNTIMECALLS_H
#define FRACTILE_COMPILER_EMIT_RUNTIMECALLS_H

#include "compiler/builders/IndexBuilder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace fractile {

/// The symbol of a compiled kernel; its type is `runtime::Entry`.
inline constexpr llvm::StringLiteral kEntryName = "fractile_entry";

/// Builds inside an `llvm.func` whose first argument is the context.
class RuntimeBuilder : public IndexBuilder {
public:
  explicit RuntimeBuilder(mlir::Operation *op);

  mlir::Type pointerType() { return getType<mlir::LLVM::LLVMPointerType>(); }
  mlir::Value i32(int32_t number) {
    return constant(getI32IntegerAttr(number));
  }
  mlir::Value i64(int64_t number) {
    return constant(getI64IntegerAttr(number));
  }

  /// The ABI has `i64` where the IR has `index`.
  mlir::Value toAbi(mlir::Value value);

  mlir::Value loadField(mlir::Value pointer, size_t offset, mlir::Type type);

  /// Slots are 64 bits on the stack. `spill` reserves and stores.
  mlir::Value reserveSlots(int64_t count);
  void storeSlot(mlir::Value slots, size_t slot, mlir::Value value);
  mlir::Value spill(mlir::ValueRange values);

  /// Calls the function at `offset` in a `runtime::Table`, with the context
  /// before `arguments`. A null `result` is void.
  mlir::Value call(size_t offset, mlir::Type result,
                   mlir::ValueRange arguments);

  mlir::LLVM::LLVMFuncOp function;

private:
  mlir::Value fieldAddress(mlir::Value pointer, size_t offset);
};

/// A function of the ABI, which returns a status, with an empty entry block.
mlir::LLVM::LLVMFuncOp createAbiFunction(mlir::OpBuilder &builder,
                                         mlir::Location loc,
                                         llvm::StringRef name,
                                         llvm::ArrayRef<mlir::Type> arguments);

} // namespace fractile

#endif // FRACTILE_COMPILER_EMIT_RUNTIMECALLS_H
