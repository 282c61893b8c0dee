//===- BuildId.h - Tells one build from another -----------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_BUILDID_H
#define FRACTILE_RUNTIME_OS_BUILDID_H

#include <string>

namespace fractile::runtime::os {

/// The linker's hash of the program or library that this code is in. It changes
/// whenever any of that is built from other code.
const std::string &buildId();

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_BUILDID_H
