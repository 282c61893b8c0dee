//===- Sessions.cpp - Calls whole models ----------------------------------===//

#include "python_bindings/module/Sessions.h"

#include "python_bindings/module/Results.h"
#include "python_bindings/module/Scalars.h"
#include "python_bindings/module/Tensors.h"
#include "python_bindings/module/Torch.h"
#include "runtime/model/Session.h"
#include "runtime/model/Weights.h"
#include "runtime/threads/Threads.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include <pybind11/stl.h>

namespace fractile::python {

namespace {

using runtime::model::CallOptions;

/// The inputs of one call. A number is an int64 without axes.
struct ModelInputs {
  ModelInputs(const runtime::Signature &signature, const py::sequence &values)
      : arguments(values.size()), infos(values.size()), numbers(values.size()) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      py::object value = values[i];
      const runtime::Parameter &parameter = signature.parameters.at(i);
      Kind kind = kindOf(value);
      if (parameter.scalar && kind == Kind::Integer) {
        numbers[i] = scalarBits(value, parameter.dtype, decode(parameter.name));
        arguments[i] = {&numbers[i], parameter.dtype, 0, false, {}, {}};
      } else if (!isTensor(kind) || kind == Kind::Blocked ||
                 !describeTensor(value, kind, arguments[i], infos[i])) {
        callHook("refuse_input", decode(parameter.name), value,
                 parameter.scalar);
      }
    }
  }

  std::vector<runtime::Argument> arguments;
  std::vector<TensorInfo> infos;
  std::vector<uint64_t> numbers;
};

class AnySession {
public:
  virtual ~AnySession() = default;

  /// Gives tensors if `asTorch`, and else arrays.
  py::list call(const py::sequence &values, bool asTorch) {
    return callWith(values, asTorch, nullptr);
  }

  /// The seconds of each of so many steps.
  std::vector<double> time(const py::sequence &values, size_t steps) {
    std::vector<double> seconds(steps);
    callWith(values, /*asTorch=*/false, seconds.data());
    return seconds;
  }

  virtual void reset() = 0;

protected:
  virtual runtime::Outcome run(std::span<runtime::Argument> inputs,
                               const CallOptions &options) = 0;

  /// Lets what went wrong in Python, during a step, stand for the failure.
  virtual void rethrow() {}

  runtime::model::Schedule schedule;

private:
  /// A run that is timed gives no results.
  py::list callWith(const py::sequence &values, bool asTorch, double *seconds) {
    const runtime::Signature &signature = schedule.signature;
    ModelInputs inputs(signature, values);
    TorchResults tensors(signature);
    runtime::Outcome outcome;
    {
      GilReleased released;
      outcome = run(inputs.arguments, {asTorch ? &tensors : nullptr, seconds});
    }
    for (auto [info, parameter] : llvm::zip(inputs.infos, signature.parameters))
      if (info.torch && parameter.written)
        markWritten(info.torch);
    if (outcome.failure) {
      rethrow();
      raise(*outcome.failure);
    }
    py::list results;
    for (size_t i = 0; i < signature.results.size() && seconds == nullptr; ++i)
      results.append(asTorch ? tensors.take(i, outcome.results[i])
                             : toNumPy(std::move(outcome.results[i]),
                                       signature.results[i]));
    return results;
  }
};

/// A model whose kernels this process compiled.
class OwnSession : public AnySession {
public:
  OwnSession(const std::string &encoded, const py::tuple &programs,
             const py::tuple &tensors)
      : owners(py::make_tuple(programs, tensors)),
        kernels(programs.cast<std::vector<const Program *>>()) {
    runtime::Decoder{encoded}(schedule);
    for (py::handle tensor : tensors) {
      runtime::Argument argument;
      if (TensorInfo info;
          !describeTensor(tensor, kindOf(tensor), argument, info))
        throw py::value_error("a constant has no memory");
      constants.push_back(argument.data);
    }
    session.emplace(schedule, constants);
  }

  void reset() override { session->reset(); }
  void trim() { session->trim(); }

  /// Has `step(number, the bits of each argument)` run in place of each kernel.
  py::list callThrough(const py::sequence &values, bool asTorch,
                       py::handle step) {
    standIn = {step};
    llvm::scope_exit forget([] { standIn = {}; });
    return call(values, asTorch);
  }

  /// The bytes of the arena, and the most of them in use at once.
  std::optional<std::pair<int64_t, int64_t>>
  measure(const std::vector<std::vector<int64_t>> &shapes) {
    std::vector<runtime::Argument> inputs(shapes.size());
    for (auto [input, shape] : llvm::zip(inputs, shapes)) {
      llvm::copy(shape, input.sizes.begin());
      // A number stands as its one size.
      input.data = input.sizes.data();
    }
    std::optional<runtime::model::ArenaPlan> plan = session->planFor(inputs);
    return plan ? std::optional(std::pair(plan->bytes, plan->liveBytes))
                : std::nullopt;
  }

private:
  struct StandIn {
    py::handle function;
    std::exception_ptr error = nullptr;
  };

  runtime::Outcome run(std::span<runtime::Argument> inputs,
                       const CallOptions &options) override {
    return session->call(
        inputs,
        [this](size_t step, std::span<runtime::Argument> arguments) {
          return standIn.function ? runInPython(step, arguments)
                                  : kernels[schedule.steps[step].kernel]->run(
                                        arguments, {.areApart = true});
        },
        options);
  }

  runtime::Outcome runInPython(size_t step,
                               std::span<runtime::Argument> arguments) {
    GilHeld held;
    try {
      py::list bits;
      for (const runtime::Argument &argument : arguments)
        bits.append(viewBits(owners, argument, {}));
      callPython(standIn.function, step, bits);
      return {};
    } catch (const py::error_already_set &) {
      standIn.error = std::current_exception();
      return {runtime::Failure{runtime::Status::Interrupted, ""}, {}};
    }
  }

  void rethrow() override {
    if (standIn.error)
      std::rethrow_exception(standIn.error);
  }

  static thread_local StandIn standIn;

  py::tuple owners;
  std::vector<const Program *> kernels;
  std::vector<const void *> constants;
  std::optional<runtime::model::Session> session;
};

thread_local OwnSession::StandIn OwnSession::standIn;

/// A model in an exported library.
class LoadedSession : public AnySession {
public:
  LoadedSession(uintptr_t address, const std::string &signature,
                const std::string &path)
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      : library(*reinterpret_cast<const fractile_model_interface *>(address)) {
    runtime::Decoder{signature}(schedule.signature);
    fractile_weights *weights = nullptr;
    fractile_status status = library.open(path.c_str(), &weights);
    if (status == FRACTILE_OK)
      status = library.start(weights, &session);
    library.close(weights);
    if (status != FRACTILE_OK)
      raise(runtime::Failure{static_cast<runtime::Status>(status),
                             library.fault()->message});
  }
  LoadedSession(const LoadedSession &) = delete;
  LoadedSession &operator=(const LoadedSession &) = delete;
  ~LoadedSession() override { library.end(session); }

  void reset() override { library.reset(session); }

private:
  runtime::Outcome run(std::span<runtime::Argument> inputs,
                       const CallOptions &options) override {
    return runtime::callModel(library, session, schedule.signature, inputs,
                              runtime::getNumThreads(), options.seconds);
  }

  const fractile_model_interface &library;
  fractile_session *session = nullptr;
};

} // namespace

void bindSessions(py::module_ &module) {
  py::class_<AnySession>(module, "Session")
      .def("call", &AnySession::call)
      .def("time", &AnySession::time)
      .def("reset", &AnySession::reset, py::call_guard<GilReleased>());
  py::class_<OwnSession, AnySession>(module, "OwnSession")
      .def(py::init<std::string, py::tuple, py::tuple>())
      .def("call_through", &OwnSession::callThrough)
      .def("trim", &OwnSession::trim)
      .def("measure", &OwnSession::measure);
  py::class_<LoadedSession, AnySession>(module, "LoadedSession")
      .def(py::init<uintptr_t, std::string, std::string>());
  module.def("checksum", [](const py::buffer &data) {
    py::buffer_info info = data.request();
    return runtime::model::checksumOf(
        {static_cast<const char *>(info.ptr), static_cast<size_t>(info.size)});
  });
}

} // namespace fractile::python
