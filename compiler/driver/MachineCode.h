//===- MachineCode.h - From the LLVM dialect to an object -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_MACHINECODE_H
#define FRACTILE_COMPILER_DRIVER_MACHINECODE_H

#include "compiler/cpu/CpuTarget.h"

#include <optional>

namespace fractile {

enum class Format { LLVMIR, Assembly, Object };

/// `Least` is for code that only hands instructions to an emulator.
enum class Effort { Least, Full };

/// Translates and optimises a module in the LLVM dialect. On failure it has
/// emitted a diagnostic.
std::optional<std::string> emitMachineCode(mlir::Operation *module,
                                           const CpuTarget &target,
                                           Format format, Effort effort);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_MACHINECODE_H
