//===- Watcher.h - Sees which functions a trace runs ------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_WATCHER_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_WATCHER_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

/// Calls `function`, and tells `listener` what runs inside any call of the code
/// `gate`; see `fractile._guards.reads.Reads`.
py::object watch(py::handle listener, py::handle gate, py::handle function);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_WATCHER_H
