//===- Tuning.cpp - What the tuner needs of the compiler ------------------===//

#include "python_bindings/module/Tuning.h"

#include "python_bindings/module/Tensors.h"
#include "runtime/cube/timing/Profile.h"

#include "llvm/ADT/STLExtras.h"

#include <chrono>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

namespace fractile::python {

using FieldMap = std::map<std::string, Setting, std::less<>>;
using Sizes = std::vector<int64_t>;

/// The memory, and the sizes and byte strides of the logical axes.
using Placed = std::tuple<py::array, Sizes, Sizes>;

static py::object toPython(const std::optional<TilingSpace::Point> &point) {
  if (!point)
    return py::none();
  return py::make_tuple(static_cast<const FieldMap &>(point->fields),
                        point->estimate);
}

static py::object locate(py::handle tensor) {
  runtime::Argument argument;
  if (TensorInfo info; !describeTensor(tensor, kindOf(tensor), argument, info))
    return py::none();
  auto used = [&](const auto &all) {
    return Sizes(all.begin(), all.begin() + argument.rank);
  };
  return py::make_tuple(used(argument.sizes), used(argument.strides));
}

/// Runs `times` times, and gives the last outcome and the seconds for each.
static std::pair<runtime::Outcome, double>
runPlaced(const Program &program, const std::vector<Placed> &operands,
          const runtime::LaunchOptions &options, int times = 1) {
  std::vector<runtime::Argument> arguments;
  for (auto [operand, parameter] :
       llvm::zip(operands, program.signature().parameters)) {
    const auto &[memory, sizes, strides] = operand;
    runtime::Argument &argument = arguments.emplace_back();
    argument.data = const_cast<void *>(memory.data());
    argument.dtype = parameter.dtype;
    argument.rank = static_cast<int32_t>(sizes.size());
    argument.writable = true;
    std::ranges::copy(sizes, argument.sizes.begin());
    std::ranges::copy(strides, argument.strides.begin());
  }
  runtime::Outcome outcome;
  std::chrono::duration<double> elapsed;
  {
    GilReleased released;
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < times && !outcome.failure; ++i) {
      outcome = {};
      outcome = program.run(arguments, options);
    }
    elapsed = std::chrono::steady_clock::now() - start;
  }
  if (outcome.failure)
    raise(*outcome.failure);
  return {std::move(outcome), elapsed.count() / times};
}

/// The dtype and the bits of each new result, which start as all ones.
static py::list resultsOf(const Program &program,
                          const std::vector<Placed> &operands, int threads) {
  runtime::Outcome outcome =
      runPlaced(program, operands, {.threads = threads, .poison = true}).first;
  py::list results;
  for (auto [array, type] :
       llvm::zip(outcome.results, program.signature().results))
    if (!type.argument)
      results.append(py::make_tuple(
          static_cast<int>(type.dtype),
          py::array(
              py::dtype("u" + std::to_string(runtime::byteSize(type.dtype))),
              type.storageShape(array.sizes), array.memory.get())));
  return results;
}

static double modelSeconds(const Program &program,
                           const std::vector<Placed> &operands) {
  runtime::Outcome outcome =
      runPlaced(program, operands,
                {.compute = program.signature().steersItself, .profile = true})
          .first;
  const runtime::cube::Profile *profile = runtime::cube::profileOf(outcome);
  if (profile == nullptr)
    throw py::value_error("only the cube has a cycle model");
  return profile->cycles / profile->chip->hertz;
}

void bindTuning(py::module_ &module) {
  py::class_<TilingSpace>(module, "TilingSpace")
      .def_readonly("prefix", &TilingSpace::prefix)
      .def_readonly("options", &TilingSpace::options)
      .def_property_readonly(
          "chosen",
          [](const TilingSpace &space) { return toPython(space.chosen); })
      .def("resolve", [](const TilingSpace &space, const FieldMap &fields) {
        return toPython(space.resolve(Fields(fields.begin(), fields.end())));
      });
  module.def("survey", [](const std::string &text, const std::string &target) {
    return compiling([&] { return surveyTilings({text, target}); });
  });
  module.def("locate", locate);
  module.def("results_of", resultsOf);
  module.def("model_seconds", modelSeconds);
  module.def("clock_seconds", [](const Program &program,
                                 const std::vector<Placed> &operands,
                                 int threads, int times) {
    return runPlaced(program, operands, {.threads = threads}, times).second;
  });
  module.def("accesses", [](const Program &program) {
    std::vector<std::pair<bool, bool>> accesses;
    for (const runtime::Parameter &parameter : program.signature().parameters)
      accesses.emplace_back(parameter.read, parameter.written);
    return std::pair(accesses, program.signature().steersItself);
  });
}

} // namespace fractile::python
