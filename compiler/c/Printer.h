//===- Printer.h - From loops over vectors to C -----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_C_PRINTER_H
#define FRACTILE_COMPILER_C_PRINTER_H

#include "mlir/IR/Operation.h"
#include <optional>
#include <string>

namespace fractile {

/// The helpers, the tasks and the function `kernel` of a module that has been
/// through `lower-scalars`, as C that follows the files of runtime/c/. On
/// failure it has emitted a diagnostic.
std::optional<std::string> printC(mlir::Operation *module);

} // namespace fractile

#endif // FRACTILE_COMPILER_C_PRINTER_H
