//===- Model.cpp - Times a kernel, by model or by clock -------------------===//

#include "python_bindings/module/Model.h"

#include "python_bindings/module/Tensors.h"
#include "python_bindings/module/Torch.h"
#include "runtime/cube/timing/Profile.h"

#include <chrono>
#include <pybind11/stl.h>

namespace fractile::python {

using namespace runtime::cube;

/// A tensor at an address that is its own and is never touched.
static runtime::Argument standIn(const runtime::Parameter &parameter,
                                 size_t number, const py::tuple &shape) {
  runtime::Argument argument{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  argument.data = reinterpret_cast<void *>((number + 1) << 52);
  argument.dtype = parameter.dtype;
  argument.writable = true;
  argument.rank = static_cast<int32_t>(parameter.axes.size());
  int64_t dense = 1;
  for (int i = argument.rank; i-- > 0; dense *= argument.sizes[i]) {
    int64_t stride = parameter.axes[i].stride;
    argument.sizes[i] = shape[i].cast<int64_t>();
    argument.strides[i] = (stride == runtime::kDynamic ? dense : stride) *
                          runtime::byteSize(parameter.dtype);
  }
  return argument;
}

static py::dict toDict(const Profile &profile) {
  const Chip &chip = *profile.chip;
  py::dict peaks;
  py::dict capacities;
  for (Space space : kAllSpaces) {
    // The small tables are listed only where they are used.
    if (space == Space::GM ||
        (kSpaceInfo[space].isTable() && profile.peakBytes[space] == 0))
      continue;
    py::str name(kSpaceNames[space]);
    peaks[name] = profile.peakBytes[space];
    capacities[name] = chip.bytes[space];
  }
  auto nameOf = [](Unit unit) {
    return unit == Unit::Cube ? "cube" : "vector";
  };
  py::dict cores;
  for (auto [lane, count] : profile.activeCores)
    cores[py::make_tuple(nameOf(lane.first), kPipeNames[lane.second])] = count;
  py::list lines;
  for (const Profile::Line &line : profile.lines)
    lines.append(py::make_tuple(decode(line.file), line.line, nameOf(line.unit),
                                kPipeNames[line.pipe], line.what, line.busy,
                                line.bytes));
  py::list phases;
  for (const Profile::Phase &phase : profile.phases)
    phases.append(py::make_tuple(phase.end - phase.start, phase.lines,
                                 phase.cubeCores, phase.vectorCores));
  py::list spans;
  for (const Profile::Span &span : profile.spans)
    spans.append(py::make_tuple(span.core, span.line, span.start, span.end,
                                span.isSummary));
  using namespace py::literals;
  return py::dict(
      "chip"_a = chip.name, "hertz"_a = chip.hertz,
      "chip_cores"_a =
          py::dict("cube"_a = chip.cubeCores, "vector"_a = chip.vectorCores),
      "hbm_bytes_per_second"_a = chip.hbmBytesPerSecond,
      "cycles"_a = profile.cycles, "launch_cycles"_a = profile.launchCycles,
      "peak_cycles"_a =
          profile.cyclesAtPeak / static_cast<double>(chip.cubeCores),
      "hbm_cycles"_a =
          static_cast<double>(profile.hbmBytes) / chip.hbmBytesPerCycle(),
      "hbm_bytes"_a = profile.hbmBytes, "peaks"_a = peaks,
      "capacities"_a = capacities, "cores"_a = cores, "lines"_a = lines,
      "phases"_a = phases, "spans"_a = spans);
}

static std::pair<runtime::Outcome, double>
run(const Program &program, const py::list &tensors, bool compute) {
  const std::vector<runtime::Parameter> &parameters =
      program.signature().parameters;
  std::vector<runtime::Argument> arguments(parameters.size());
  std::vector<TensorInfo> infos(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    if (py::isinstance<py::tuple>(tensors[i]) && !compute)
      arguments[i] = standIn(parameters[i], i, tensors[i]);
    else if (!describeTensor(tensors[i], kindOf(tensors[i]), arguments[i],
                             infos[i]))
      throw py::value_error("a kernel cannot use this tensor");

  runtime::Outcome outcome;
  std::chrono::duration<double> elapsed;
  {
    GilReleased released;
    auto start = std::chrono::steady_clock::now();
    outcome = program.run(arguments, {.compute = compute, .profile = true});
    elapsed = std::chrono::steady_clock::now() - start;
  }
  for (size_t i = 0; i < parameters.size(); ++i)
    if (compute && infos[i].torch && parameters[i].written)
      markWritten(infos[i].torch);
  if (outcome.failure)
    raise(*outcome.failure);
  return {std::move(outcome), elapsed.count()};
}

double time(const Program &program, const py::list &tensors) {
  return run(program, tensors, /*compute=*/true).second;
}

py::dict model(const Program &program, const py::list &tensors, bool compute) {
  runtime::Outcome outcome = run(program, tensors, compute).first;
  const Profile *profile = profileOf(outcome);
  if (profile == nullptr)
    throw py::value_error("only the cube has a cycle model");
  return toDict(*profile);
}

} // namespace fractile::python
