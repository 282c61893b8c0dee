//===- Loops.h - What lowering is told about loops --------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_LOOPS_H
#define FRACTILE_COMPILER_VECTOR_LOOPS_H

#include "llvm/ADT/StringRef.h"

namespace fractile {

/// Marks a loop that runs at least once, and so needs no test on entry. For a
/// loop that carries many registers, that test doubles the work of allocating
/// them.
inline constexpr llvm::StringLiteral kRunsOnceAttr = "tile.runs_once";

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_LOOPS_H
