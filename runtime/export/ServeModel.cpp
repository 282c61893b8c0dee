//===- ServeModel.cpp - Answers the calls of a model from C ---------------===//

#include "runtime/export/Serve.h"

#include "runtime/model/Session.h"
#include "runtime/model/Weights.h"

#include <fmt/format.h>

using namespace fractile::runtime;

namespace fractile::runtime {
/// All that sessions share. It lasts as long as any of them.
struct OpenModel {
  const FractileModel *library = nullptr;
  model::Schedule schedule;
  std::vector<Signature> signatures;
  model::Weights weights;
};
} // namespace fractile::runtime

// NOLINTBEGIN(readability-identifier-naming): the C header names them.
struct fractile_weights {
  std::shared_ptr<const OpenModel> model;
};

struct fractile_session {
  std::shared_ptr<const OpenModel> model;
  model::Session session{model->schedule, model->weights.constants()};
};
// NOLINTEND(readability-identifier-naming)

static Failure isNull(std::string_view what) {
  return {Status::BadArgument, fmt::format("{} is null", what)};
}

fractile_status fractileOpen(const FractileModel *library, const char *path,
                             fractile_weights **weights) {
  return answer([&]() -> std::optional<Failure> {
    if (weights != nullptr)
      *weights = nullptr;
    if (path == nullptr || weights == nullptr)
      return isNull("the path, or the place for the handle,");
    auto model = std::make_shared<OpenModel>();
    model->library = library;
    for (const FractileKernel &kernel :
         std::span(library->kernels, library->kernelCount)) {
      if (std::optional<Failure> failure = checkHost(kernel))
        return failure;
      Decoder({kernel.signature, kernel.signatureBytes})(
          model->signatures.emplace_back());
    }
    model::Contents contents;
    Decoder({library->plan, library->planBytes})(model->schedule, contents);
    if (std::optional<std::string> problem = model->weights.map(path, contents))
      return Failure{
          Status::BadArgument,
          fmt::format("cannot use the weights '{}': {}", path, *problem)};
    *weights = new fractile_weights{std::move(model)};
    return std::nullopt;
  });
}

void fractileClose(fractile_weights *weights) { delete weights; }

fractile_status fractileStart(fractile_weights *weights,
                              fractile_session **session) {
  return answer([&]() -> std::optional<Failure> {
    if (session != nullptr)
      *session = nullptr;
    if (weights == nullptr || session == nullptr)
      return isNull("the weights' handle, or the place for the session's,");
    *session = new fractile_session{weights->model};
    return std::nullopt;
  });
}

void fractileEnd(fractile_session *session) { delete session; }

fractile_status fractileCallModel(fractile_session *session,
                                  const fractile_tensor *arguments,
                                  fractile_tensor *results, double *seconds) {
  return answer([&]() -> std::optional<Failure> {
    if (session == nullptr)
      return isNull("the session");
    const OpenModel &model = *session->model;
    auto runStep = [&](size_t step, std::span<Argument> operands) {
      int64_t kernel = model.schedule.steps[step].kernel;
      return model.library->launcher->launch(model.library->kernels[kernel],
                                             model.signatures[kernel], operands,
                                             {.areApart = true});
    };
    return serve(model.schedule.signature, arguments, results,
                 [&](std::span<Argument> inputs) {
                   return session->session.call(inputs, runStep,
                                                {.seconds = seconds});
                 });
  });
}

void fractileReset(fractile_session *session) {
  if (session != nullptr)
    session->session.reset();
}
