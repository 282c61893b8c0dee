//===- Model.h - Times a kernel, by model or by clock -----------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_MODEL_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_MODEL_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

/// The fields of `fractile._profile.model.Model`. Without `compute`, a shape
/// may stand for a row-major tensor.
py::dict model(const Program &program, const py::list &tensors, bool compute);

/// The seconds that one run takes.
double time(const Program &program, const py::list &tensors);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_MODEL_H
