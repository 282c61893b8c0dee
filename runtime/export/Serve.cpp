//===- Serve.cpp - Answers a call from C ----------------------------------===//

#include "runtime/export/Serve.h"

#include "runtime/launch/Encoding.h"
#include "runtime/os/Features.h"
#include "runtime/threads/Threads.h"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace fractile::runtime {

static_assert(FRACTILE_MAX_RANK == kMaxRank &&
              FRACTILE_CUBE_FAULT == static_cast<int>(Status::CubeFault));

// The C header stands alone, so it cannot include the table.
#define FRACTILE_DTYPE(Id, code, Public, ...)                                  \
  static_assert(FRACTILE_##Public == (code));
#include "runtime/abi/DTypes.def"

static thread_local fractile_fault lastFault{"", "", "", 0};

static fractile_status keep(Failure failure) {
  thread_local Failure kept;
  thread_local std::string text;
  kept = std::move(failure);
  text = kept.line > 0
             ? fmt::format("{}:{}: {}", kept.file, kept.line, kept.message)
             : kept.message;
  lastFault = {text.c_str(), kept.message.c_str(), kept.file.c_str(),
               kept.line};
  return static_cast<fractile_status>(kept.status);
}

/// What makes the descriptor senseless for any parameter, if anything does.
static const char *findFlaw(const fractile_tensor &tensor) {
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    return "is null, or has a rank outside 0 to 16";
  if (tensor.dtype < 0 || std::cmp_greater_equal(tensor.dtype, kDTypes.size()))
    return "has a dtype that is no fractile_dtype";
  std::span shape(tensor.shape, tensor.rank);
  int64_t least = shape.empty() ? 1 : std::ranges::min(shape);
  if (least < 0)
    return "has a negative size";
  return least > 0 && tensor.data == nullptr ? "has no data" : nullptr;
}

static fractile_tensor handOver(NewArray array, const Result &result) {
  fractile_tensor tensor{};
  tensor.dtype = static_cast<int32_t>(result.dtype);
  tensor.rank = static_cast<int32_t>(array.sizes.size());
  std::ranges::copy(array.sizes, tensor.shape);
  std::vector<int64_t> stored = result.storageShape(array.sizes);
  int64_t stride = byteSize(result.dtype);
  for (size_t i = stored.size(); i-- > 0; stride *= stored[i])
    if (i < result.order.size())
      tensor.strides[result.order[i]] = stride;
  tensor.data = array.memory.release();
  return tensor;
}

std::optional<Failure> checkHost(const FractileKernel &kernel) {
  // The kernels of a library are all for one CPU, and may still run at exit.
  static const auto &missing =
      *new std::string(os::findMissing(kernel.features));
  if (missing.empty())
    return std::nullopt;
  return Failure{
      Status::WrongHost,
      fmt::format("this machine cannot run a library built for '{}': "
                  "it lacks {}; export it for an older CPU",
                  kernel.target, missing)};
}

std::optional<Failure>
serve(const Signature &signature, const fractile_tensor *tensors,
      fractile_tensor *results,
      const std::function<Outcome(std::span<Argument>)> &run) {
  std::vector<Argument> arguments;
  arguments.reserve(signature.parameters.size());
  for (const Parameter &parameter : signature.parameters) {
    const fractile_tensor &tensor = tensors[arguments.size()];
    if (const char *flaw = findFlaw(tensor))
      return Failure{Status::BadArgument,
                     fmt::format("argument '{}' {}", parameter.name, flaw)};
    arguments.push_back({tensor.data, static_cast<DType>(tensor.dtype),
                         tensor.rank, true, std::to_array(tensor.shape),
                         std::to_array(tensor.strides)});
  }
  Outcome outcome = run(arguments);
  for (size_t i = 0; i < signature.results.size() && !outcome.failure; ++i)
    if (!signature.results[i].argument)
      results[i] =
          handOver(std::move(outcome.results[i]), signature.results[i]);
  return outcome.failure;
}

fractile_status answer(const std::function<std::optional<Failure>()> &work) {
  lastFault = {"", "", "", 0};
  try {
    std::optional<Failure> failure = work();
    return failure ? keep(*failure) : FRACTILE_OK;
  } catch (const std::exception &) {
    lastFault = {"out of memory", "out of memory", "", 0};
    return FRACTILE_NO_MEMORY;
  }
}

} // namespace fractile::runtime

using namespace fractile::runtime;

const FractileLauncher kFractileOnCpu{
    [](const FractileKernel &kernel, const Signature &signature,
       std::span<Argument> arguments, const LaunchOptions &options) {
      return launch(signature, reinterpret_cast<Entry>(kernel.entry), arguments,
                    options);
    }};

fractile_status fractileCall(const FractileKernel *kernel,
                             const FractileLauncher *launcher,
                             const fractile_tensor *arguments,
                             fractile_tensor *results) {
  auto work = [&] {
    // A library holds one kernel.
    static const Signature &signature = *[&] {
      auto *decoded = new Signature;
      Decoder({kernel->signature, kernel->signatureBytes})(*decoded);
      return decoded;
    }();
    if (std::optional<Failure> failure = checkHost(*kernel))
      return failure;
    return serve(signature, arguments, results,
                 [&](std::span<Argument> checked) {
                   return launcher->launch(*kernel, signature, checked, {});
                 });
  };
  return answer(std::ref(work));
}

const fractile_fault *fractileFault() { return &lastFault; }

void fractileSetThreads(int threads) {
  setNumThreads(std::clamp(threads, 0, kMaxThreads));
}
