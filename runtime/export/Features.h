//===- Features.h - Asks the CPU what it can run, without LLVM ------------===//

#ifndef FRACTILE_RUNTIME_EXPORT_FEATURES_H
#define FRACTILE_RUNTIME_EXPORT_FEATURES_H

#include <string>
#include <string_view>

namespace fractile::runtime {

/// Which of `features`, LLVM's names that each end in a comma, the host lacks.
/// Those that generated code never uses are passed over.
std::string findMissing(std::string_view features);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_EXPORT_FEATURES_H
