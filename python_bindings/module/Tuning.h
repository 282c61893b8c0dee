//===- Tuning.h - What the tuner needs of the compiler --------------------===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_TUNING_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_TUNING_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

/// Adds spaces of tilings, and runs of a program on bare memory.
void bindTuning(py::module_ &module);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_TUNING_H
