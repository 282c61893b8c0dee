//===- Scalars.h - Passes Python's numbers at run time ----------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_SCALARS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_SCALARS_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

inline bool isNumber(Kind kind) {
  return kind >= Kind::Boolean && kind <= Kind::Real;
}

/// `number` as a `dtype`, in the low bytes. Raises if an integer does not fit;
/// `name` is the parameter's. A real number is not for an integer `dtype`.
uint64_t scalarBits(py::handle number, runtime::DType dtype, py::handle name);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_SCALARS_H
