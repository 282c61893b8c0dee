//===- Torch.h - What a call owes to PyTorch --------------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_TORCH_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_TORCH_H

#include "python_bindings/module/Hooks.h"

namespace fractile::python {

/// Whether the memory that `argument` describes holds the values of the torch
/// tensor. Its storage may have been freed, or never have had any.
bool holdsItsValues(py::handle tensor, const runtime::Argument &argument);

/// Whether any tensor may carry a tangent.
bool isInForwardMode();

/// Whether the torch tensor requires grad, and grad mode is on.
bool needsGradient(py::handle tensor);

/// Tells autograd that a torch tensor has changed.
void markWritten(py::handle tensor);

/// Whether `torch.compile` would take Python code that runs now for a model's.
bool isUnderDynamo();

/// `function`, but hidden from `torch.compile`.
py::object hideFromDynamo(py::handle function);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_TORCH_H
