//===- Confine.h - Runs code that cannot survive a lack of memory -*- C++
//-*-===//
//
// LLVM and MLIR abort when an allocation fails, or use the null pointer, and no
// exception can pass through them. The only way out is to leave their stack.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_OS_CONFINE_H
#define FRACTILE_RUNTIME_OS_CONFINE_H

#include <cstddef>

namespace fractile::runtime::os {

enum class Ending {
  Finished,
  /// There was no room for the stack, and nothing ran.
  Refused,
  /// An allocation failed. What `work` had allocated or locked stays so.
  Abandoned
};

/// Runs `work`, which throws nothing, on this thread and a stack of its own,
/// in the standard floating-point mode. One caller at a time.
Ending confine(size_t stackBytes, void (*work)(void *), void *state);

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_CONFINE_H
