//===- Ensure.h - Asserts an invariant, in every build ----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_ENSURE_H
#define FRACTILE_COMPILER_ANALYSIS_ENSURE_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/ErrorHandling.h"

#include <source_location>

namespace fractile {

/// For what earlier passes guarantee, and no input can make false. It is never
/// compiled out: stopping is better than wrong code, and the tests then run the
/// very build that users do.
inline void
ensure(bool holds, const char *what,
       std::source_location place = std::source_location::current()) {
  if (!holds)
    llvm::reportFatalInternalError(
        llvm::Twine(place.file_name()) + ":" + llvm::Twine(place.line()) +
        ": Fractile broke its own rule that " + what);
}

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_ENSURE_H
