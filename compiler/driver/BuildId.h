//===- BuildId.h - Tells one build of the compiler from another -----------===//

#ifndef FRACTILE_COMPILER_DRIVER_BUILDID_H
#define FRACTILE_COMPILER_DRIVER_BUILDID_H

#include <string>

namespace fractile {

/// Changes whenever this compiler or its LLVM is built from other code.
const std::string &buildId();

std::string llvmVersion();

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_BUILDID_H
