//===- Client.h - Calls an exported library -------------------------------===//

#ifndef FRACTILE_RUNTIME_EXPORT_CLIENT_H
#define FRACTILE_RUNTIME_EXPORT_CLIENT_H

#include "runtime/export/fractile_model.h"
#include "runtime/launch/Launch.h"

namespace fractile::runtime {

/// As `launch`, through the ABI of a library from any release.
Outcome callLibrary(const fractile_interface &library,
                    const Signature &signature,
                    std::span<const Argument> arguments, int threads);

Outcome callModel(const fractile_model_interface &library,
                  fractile_session *session, const Signature &signature,
                  std::span<const Argument> arguments, int threads,
                  double *seconds);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_EXPORT_CLIENT_H
