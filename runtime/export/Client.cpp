//===- Client.cpp - Calls an exported library -----------------------------===//

#include "runtime/export/Client.h"

#include <algorithm>

namespace fractile::runtime {

template <typename Interface, typename Call>
static Outcome callThrough(const Interface &library, const Signature &signature,
                           std::span<const Argument> arguments, int threads,
                           Call call) {
  std::vector<fractile_tensor> tensors(signature.parameters.size());
  for (size_t i = 0; i < std::min(tensors.size(), arguments.size()); ++i) {
    const Argument &argument = arguments[i];
    // C has no read-only tensors, so the library cannot refuse one.
    if (auto mismatch = findMismatch(signature.parameters[i], argument))
      return {Failure{Status::BadArgument, *mismatch}, {}};
    tensors[i].data = argument.data;
    tensors[i].dtype = static_cast<int32_t>(argument.dtype);
    tensors[i].rank = argument.rank;
    std::copy_n(argument.sizes.begin(), argument.rank, tensors[i].shape);
    std::copy_n(argument.strides.begin(), argument.rank, tensors[i].strides);
  }
  std::vector<fractile_tensor> results(signature.results.size());
  library.set_threads(threads);
  if (fractile_status status = call(tensors.data(), results.data())) {
    const fractile_fault &fault = *library.fault();
    return {Failure{static_cast<Status>(status), fault.message, fault.file,
                    fault.line},
            {}};
  }
  Outcome outcome;
  for (const fractile_tensor &result : results)
    outcome.results.push_back({Memory(static_cast<std::byte *>(result.data)),
                               {result.shape, result.shape + result.rank}});
  return outcome;
}

Outcome callLibrary(const fractile_interface &library,
                    const Signature &signature,
                    std::span<const Argument> arguments, int threads) {
  return callThrough(library, signature, arguments, threads, library.call);
}

Outcome callModel(const fractile_model_interface &library,
                  fractile_session *session, const Signature &signature,
                  std::span<const Argument> arguments, int threads,
                  double *seconds) {
  return callThrough(
      library, signature, arguments, threads,
      [&](const fractile_tensor *inputs, fractile_tensor *results) {
        return library.call(session, inputs, results, seconds);
      });
}

} // namespace fractile::runtime
