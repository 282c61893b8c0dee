//===- Serve.h - Answers a call from C ------------------------------------===//

#ifndef FRACTILE_RUNTIME_EXPORT_SERVE_H
#define FRACTILE_RUNTIME_EXPORT_SERVE_H

#include "runtime/export/Library.h"
#include "runtime/launch/Launch.h"

#include <functional>

struct FractileLauncher {
  fractile::runtime::Outcome (*launch)(
      const FractileKernel &, const fractile::runtime::Signature &,
      std::span<fractile::runtime::Argument>,
      const fractile::runtime::LaunchOptions &);
};

namespace fractile::runtime {

/// Runs `work`, and keeps its failure as this thread's fault. Throws nothing.
fractile_status answer(const std::function<std::optional<Failure>()> &work);

/// Whether this CPU can run it.
std::optional<Failure> checkHost(const FractileKernel &kernel);

/// Checks the descriptors, calls `run`, and hands over its results.
std::optional<Failure>
serve(const Signature &signature, const fractile_tensor *tensors,
      fractile_tensor *results,
      const std::function<Outcome(std::span<Argument>)> &run);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_EXPORT_SERVE_H
