//===- Dispatcher.h - The cached call ---------------------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_DISPATCHER_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_DISPATCHER_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

/// Adds `Dispatcher`, the type whose call finds and runs a program without
/// entering Python. Its state is in the attributes of its one subclass,
/// `fractile._jit.dispatch.Cached`, where the garbage collector sees it.
void bindDispatcher(py::module_ &module);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_DISPATCHER_H
