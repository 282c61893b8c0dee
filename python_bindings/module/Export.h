//===- Export.h - What `export` and `load` need ---------------------------===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_EXPORT_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_EXPORT_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

void bindExport(py::module_ &module);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_EXPORT_H
