//===- Sessions.h - Calls whole models --------------------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_SESSIONS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_SESSIONS_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

void bindSessions(py::module_ &module);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_SESSIONS_H
