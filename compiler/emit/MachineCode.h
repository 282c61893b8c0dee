//===- MachineCode.h - From the LLVM dialect to an object -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_EMIT_MACHINECODE_H
#define FRACTILE_COMPILER_EMIT_MACHINECODE_H

#include "compiler/target/Target.h"

#include <optional>

namespace fractile {

enum class Format { LLVMIR, Assembly, Object };

/// Translates and optimises a module in the LLVM dialect. On failure it has
/// emitted a diagnostic.
std::optional<std::string>
emitMachineCode(mlir::Operation *module, const Emitter &emitter, Format format);

} // namespace fractile

#endif // FRACTILE_COMPILER_EMIT_MACHINECODE_H
