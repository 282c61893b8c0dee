//===- Features.h - Asks the CPU what it can run, without LLVM --*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_FEATURES_H
#define FRACTILE_RUNTIME_OS_FEATURES_H

#include <string>
#include <string_view>

namespace fractile::runtime::os {

enum class Architecture { X86, Arm };

/// Whether `findMissing` can ask a CPU about the feature that LLVM calls
/// `name`. Generated code may use no other, beyond what all such CPUs have.
bool isCheckable(Architecture architecture, std::string_view name);

/// Which of `features`, LLVM's names that each end in a comma, the host lacks.
/// One that cannot be checked is missing.
std::string findMissing(std::string_view features);

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_FEATURES_H
