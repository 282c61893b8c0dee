//===- Parser.h - Reads MLIR text that anyone may have written --*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_PARSER_H
#define FRACTILE_COMPILER_DRIVER_PARSER_H

#include "mlir/IR/BuiltinOps.h"

namespace fractile {

/// The text of a file, as UTF-8 without a byte-order mark.
std::string decodeText(llvm::StringRef bytes);

/// The module in `text`, or null after a diagnostic that names `file`.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(llvm::StringRef text,
                                              llvm::StringRef file,
                                              mlir::MLIRContext &context);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_PARSER_H
