//===- Results.h - Makes arrays of what a kernel returns --------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_RESULTS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_RESULTS_H

#include "python_bindings/module/Hooks.h"

#include "llvm/ADT/SmallVector.h"

namespace fractile::python {

/// Takes over the memory of a result.
py::object toNumPy(runtime::NewArray array, const runtime::Result &type);

/// The results of one call, as torch's own ops make theirs: no views, and in
/// storage that can be resized.
class TorchResults : public runtime::ResultAllocator {
public:
  explicit TorchResults(const runtime::Signature &signature)
      : signature(signature) {}

  /// The caller does not hold the GIL.
  void *allocate(size_t number,
                 const std::vector<int64_t> &sizes) noexcept override;

  py::object take(size_t number, const runtime::NewArray &array);

private:
  void *make(size_t number, const std::vector<int64_t> &sizes);

  const runtime::Signature &signature;
  llvm::SmallVector<py::object, 2> tensors;
};

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_RESULTS_H
