//===- Parser.h - Reads MLIR text that anyone may have written --*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_PARSER_H
#define FRACTILE_COMPILER_DRIVER_PARSER_H

#include "mlir/IR/BuiltinOps.h"

namespace fractile {

/// The module in `text`, or null after a diagnostic that names `file`.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(llvm::StringRef text,
                                              llvm::StringRef file,
                                              mlir::MLIRContext &context);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_PARSER_H
