//===- Export.cpp - What `export` and `load` need -------------------------===//

#include "python_bindings/module/Export.h"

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
                               result.blocks));
  return list;
}

void bindExport(py::module_ &module) {
  module.attr("ABI_VERSION") = FRACTILE_ABI_VERSION;
  module.def("parts", partsOf);
  module.def("result_types", resultTypes);
  module.def("adopt", [](const std::string &text, const std::string &target,
                         uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto *library = reinterpret_cast<const fractile_interface *>(address);
    return compiling([&] { return Program::adopt({text, target}, *library); });
  });
}

} // namespace fractile::python
