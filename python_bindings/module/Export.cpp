//===- Export.cpp - What `export` and `load` need -------------------------===//

#include "python_bindings/module/Export.h"

#include "compiler/c/Quoting.h"
#include <pybind11/stl.h>

namespace fractile::python {

static py::tuple partsOf(const Program &program) {
  Parts parts = compiling([&] { return OrError<Parts>(program.parts()); });
  return py::make_tuple(py::bytes(parts.object), py::bytes(parts.signature),
                        parts.architecture, parts.features);
}

static py::list resultTypes(const Program &program) {
  py::list list;
  for (const runtime::Result &result : program.signature().results)
    list.append(py::make_tuple(result.argument, static_cast<int>(result.dtype),
                               result.order, result.blocks));
  return list;
}

static const fractile_interface &interfaceAt(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return *reinterpret_cast<const fractile_interface *>(address);
}

void bindExport(py::module_ &module) {
  module.attr("ABI_VERSION") = FRACTILE_ABI_VERSION;
  module.def("parts", partsOf);
  module.def("result_types", resultTypes);
  module.def("needs_building", &Program::needsBuilding);
  module.def("attach", [](Program &program, uintptr_t address) {
    program.attach(interfaceAt(address));
  });
  module.def("c_literal",
             [](const std::string &bytes) { return asLiteral(bytes); });
  module.def("adopt", [](const std::string &text, const std::string &target,
                         uintptr_t address) {
    return compiling(
        [&] { return Program::adopt({text, target}, interfaceAt(address)); });
  });
}

} // namespace fractile::python
