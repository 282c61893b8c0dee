//===- Tensors.h - Finds the memory of Python's tensors ---------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_TENSORS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_TENSORS_H

#include "python_bindings/module/Hooks.h"

#include "llvm/ADT/SmallVector.h"

namespace fractile::python {

inline bool isTensor(Kind kind) { return kind >= Kind::NumPy; }

/// What a tensor has besides its `runtime::Argument`.
struct TensorInfo {
  /// The layout that code for this tensor is specialised on.
  llvm::SmallVector<runtime::Axis, 4> axes;
  /// The torch tensor that holds the memory, if one does.
  py::handle torch;
  /// Keeps exported memory alive.
  py::object capsule;
};

/// Fills in `argument` and `info`. Returns false if a kernel cannot use the
/// tensor; the package works out why.
bool describeTensor(py::handle tensor, Kind kind, runtime::Argument &argument,
                    TensorInfo &info);

/// Makes axes dynamic as a `fractile._types.annotations.Variation` says, and
/// gives a number for the classes of their sizes.
uint64_t generalise(py::handle variation, const runtime::Argument &argument,
                    TensorInfo &info);

/// A NumPy array of unsigned integers over the memory of a plain tensor.
py::object viewBits(py::handle tensor, const runtime::Argument &argument,
                    const TensorInfo &info);

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_TENSORS_H
