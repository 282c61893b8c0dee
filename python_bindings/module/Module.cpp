//===- Module.cpp - fractile._core ----------------------------------------===//

#include "python_bindings/module/Dispatcher.h"
#include "python_bindings/module/Export.h"
#include "python_bindings/module/Keys.h"
#include "python_bindings/module/Model.h"
#include "python_bindings/module/Scalars.h"
#include "python_bindings/module/Sessions.h"
#include "python_bindings/module/Tensors.h"
#include "python_bindings/module/Tuning.h"
#include "python_bindings/module/Watcher.h"
#include "runtime/abi/Functions.h"
#include "runtime/cube/isa/Chip.h"
#include "runtime/cube/isa/Interrupts.h"
#include "runtime/os/BuildId.h"
#include "runtime/os/Pages.h"
#include "runtime/threads/Threads.h"

#include <pybind11/stl.h>

using namespace fractile;
using namespace fractile::python;

using Layout = std::vector<std::array<int64_t, 4>>;

template <typename Axes>
static Layout toLayout(const Axes &axes) {
  Layout layout;
  for (const runtime::Axis &axis : axes)
    layout.push_back({axis.size, axis.stride, axis.block, axis.inner});
  return layout;
}

static std::string relayout(const std::string &text,
                            const std::vector<Layout> &layouts) {
  std::vector<std::vector<runtime::Axis>> axes(layouts.size());
  for (size_t i = 0; i < layouts.size(); ++i)
    for (auto [size, stride, block, inner] : layouts[i])
      axes[i].push_back({size, stride, block, inner});
  return compiling([&] { return withLayouts({text, "cpu"}, axes); });
}

static py::list parametersOf(const Program &program) {
  py::list list;
  for (const runtime::Parameter &parameter : program.signature().parameters)
    list.append(py::make_tuple(
        decode(parameter.name), static_cast<int>(parameter.dtype),
        toLayout(parameter.axes), parameter.scalar, parameter.steers));
  return list;
}

static py::list remarksOf(const Program &program) {
  py::list list;
  for (const Message &remark : program.remarks())
    list.append(
        py::make_tuple(decode(remark.text), decode(remark.file), remark.line));
  return list;
}

static void bindCompiler(py::module_ &module) {
  py::class_<Program>(module, "Program")
      .def(py::init([](const std::string &text, const std::string &target) {
        return compiling([&] { return Program::compile({text, target}); });
      }))
      .def("ir",
           [](const Program &program, const std::string &stage) {
             return decode(compiling(
                 [&] { return printStage(program.source(), stage); }));
           })
      .def("parameters", parametersOf)
      .def("remarks", remarksOf)
      .def("save",
           [](const Program &program) { return py::bytes(program.save()); })
      .def("model", model)
      .def("time", python::time);
  module.def("restore", [](const std::string &text, const std::string &target,
                           const std::string &saved) {
    return compiling([&] { return Program::restore({text, target}, saved); });
  });
  module.def("relayout", relayout);
  module.def("identify_compiler", identifyCompiler,
             py::call_guard<InCompiler>());
  module.def("chips", [] {
    std::vector<std::string> targets;
    targets.reserve(runtime::cube::kChips.size());
    for (const runtime::cube::Chip &chip : runtime::cube::kChips)
      targets.push_back("cube:" + std::string(chip.name));
    return targets;
  });
  module.def("imitate_cpu", imitateCpu, py::call_guard<InCompiler>());
  module.def("build_id", runtime::os::buildId);
  module.def("llvm_version", llvmVersion);
  module.def("host_cpu", hostCpuName, py::call_guard<InCompiler>());
  module.def(
      "panels",
      [] {
        Panels own = hostPanels();
        return std::tuple(own.width, own.byteGroup, own.bf16Group);
      },
      py::call_guard<InCompiler>());
  module.def("describe_target", [](const std::string &target) {
    return compiling([&] { return describeTarget(target); });
  });
}

/// Gives `use(argument, info)`, or None for a tensor that kernels cannot use.
template <typename Use>
static py::object withTensor(py::handle tensor, Use use) {
  runtime::Argument argument;
  TensorInfo info;
  if (!describeTensor(tensor, kindOf(tensor), argument, info))
    return py::none();
  return use(argument, info);
}

static void bindValues(py::module_ &module) {
  py::enum_<Kind>(module, "Kind")
      .value("IDENTITY", Kind::Identity)
      .value("FIELDS", Kind::Fields)
      .value("SEQUENCE", Kind::Sequence)
      .value("NAMESPACE", Kind::Namespace)
      .value("FROZEN", Kind::Frozen)
      .value("BOOLEAN", Kind::Boolean)
      .value("INTEGER", Kind::Integer)
      .value("REAL", Kind::Real)
      .value("NUMPY", Kind::NumPy)
      .value("TORCH", Kind::Torch)
      .value("DLPACK", Kind::DLPack)
      .value("BLOCKED", Kind::Blocked);
  module.def("is_tensor",
             [](py::handle value) { return isTensor(kindOf(value)); });
  module.def("kind_of", kindOf);
  module.def("describe_tensor", [](py::handle tensor, py::handle variation) {
    return withTensor(tensor, [&](const auto &argument, auto &info) {
      generalise(variation, argument, info);
      return py::make_tuple(static_cast<int>(argument.dtype),
                            toLayout(info.axes));
    });
  });
  module.def("scalar_bits", [](py::handle number, int dtype, py::handle name) {
    return scalarBits(number, static_cast<runtime::DType>(dtype), name);
  });
  module.def("view_bits", [](py::handle tensor) {
    return withTensor(tensor, [&](const auto &argument, const auto &info) {
      return viewBits(tensor, argument, info);
    });
  });
  module.def("fingerprint", [](const py::tuple &guards, const py::dict &uses) {
    Key key(uses);
    key.addGuards(guards);
    return py::make_tuple(key.toBytes(), key.referents());
  });
  module.def("watch", watch);
}

/// The rows of runtime/abi/DTypes.def.
static py::list listDTypes() {
  py::list rows;
  for (const runtime::DTypeInfo &row : runtime::kDTypes)
    rows.append(py::make_tuple(static_cast<int>(row.dtype), row.publicName,
                               row.name, row.irName, row.kind, row.bits));
  return rows;
}

/// The names in `tile` text of the rows of runtime/abi/Functions.def.
static py::list listFunctions() {
  py::list names;
  for (const runtime::FunctionInfo &row : runtime::kFunctions)
    names.append(llvm::StringRef(row.id).lower());
  return names;
}

static void bindTables(py::module_ &module) {
  py::enum_<runtime::NumberKind>(module, "NumberKind")
      .value("FLOAT", runtime::NumberKind::Float)
      .value("BFLOAT", runtime::NumberKind::BFloat)
      .value("FINITE_FLOAT", runtime::NumberKind::FiniteFloat)
      .value("SIGNED", runtime::NumberKind::Signed)
      .value("UNSIGNED", runtime::NumberKind::Unsigned)
      .value("BOOL", runtime::NumberKind::Bool);
  module.def("dtypes", listDTypes);
  module.def("functions", listFunctions);
}

PYBIND11_MODULE(_core, module) {
  runtime::cube::isInterrupted = attendToSignals;
  InCompiler::delayExit();
  module.attr("DYNAMIC") = runtime::kDynamic;
  module.attr("SIZE_LIMIT") = runtime::kSizeLimit;
  module.attr("MAX_RANK") = runtime::kMaxRank;
  module.attr("MAX_THREADS") = runtime::kMaxThreads;
  // Some builds of Python, such as conda-forge's, have no `os.memfd_create`.
  module.def("open_memory_file", [] {
    int descriptor = runtime::os::openMemoryFile();
    if (descriptor < 0) {
      PyErr_SetFromErrno(PyExc_OSError);
      throw py::error_already_set();
    }
    return descriptor;
  });
  module.def("get_num_threads", runtime::getNumThreads);
  module.def("set_num_threads", runtime::setNumThreads);
  py::enum_<runtime::Status>(module, "Status")
      .value("BAD_ARGUMENT", runtime::Status::BadArgument)
      .value("BAD_INDEX", runtime::Status::BadIndex)
      .value("BAD_SHAPE", runtime::Status::BadShape)
      .value("NO_MEMORY", runtime::Status::NoMemory)
      .value("WRONG_HOST", runtime::Status::WrongHost)
      .value("CUBE_FAULT", runtime::Status::CubeFault);
  bindCompiler(module);
  bindDispatcher(module);
  bindExport(module);
  bindSessions(module);
  bindTables(module);
  bindTuning(module);
  bindValues(module);
}
