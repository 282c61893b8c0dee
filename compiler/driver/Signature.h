//===- Signature.h - A kernel's arguments, in the runtime's terms -*- C++ -*-=//

#ifndef FRACTILE_COMPILER_DRIVER_SIGNATURE_H
#define FRACTILE_COMPILER_DRIVER_SIGNATURE_H

#include "runtime/launch/Arguments.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fractile {

/// `kernel` has passed `tile-verify-kernel`.
runtime::Signature readSignature(mlir::func::FuncOp kernel);

/// Gives each argument the layout of its entry in `layouts`.
void setLayouts(mlir::func::FuncOp kernel,
                llvm::ArrayRef<std::vector<runtime::Axis>> layouts);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_SIGNATURE_H
