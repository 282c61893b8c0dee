//===- Serve.h - Answers a call from C ------------------------------------===//

#ifndef FRACTILE_RUNTIME_EXPORT_SERVE_H
#define FRACTILE_RUNTIME_EXPORT_SERVE_H

#include "runtime/export/Library.h"
#include "runtime/launch/Launch.h"

namespace fractile::runtime {

using Launcher = Outcome (*)(const FractileKernel &, const Signature &, Entry,
                             std::span<Argument>);

/// Checks the host and the descriptors, launches, and keeps any fault. Throws
/// nothing.
fractile_status serve(const FractileKernel &kernel, Launcher launcher,
                      const fractile_tensor *tensors, fractile_tensor *results);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_EXPORT_SERVE_H
