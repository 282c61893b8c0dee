//===- Results.cpp - Makes arrays of what a kernel returns ----------------===//

#include "python_bindings/module/Results.h"

#include "python_bindings/module/Tensors.h"
#include "runtime/os/Pages.h"

#include <numeric>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

namespace fractile::python {

using runtime::Result;
using Sizes = std::vector<int64_t>;

using ByDType = std::array<PyObject *, runtime::kDTypes.size()>;

/// What a hook gives for the dtype, asked for once.
static py::handle remember(ByDType &known, const char *name,
                           runtime::DType dtype) {
  PyObject *&object = known.at(static_cast<size_t>(dtype));
  if (object == nullptr)
    object = callHook(name, static_cast<int>(dtype)).release().ptr();
  return object;
}

static bool isBlocked(const Result &type) {
  constexpr int64_t plain = 2; // ft.Format.ND
  return type.format != plain;
}

/// The shape of the array that holds a result, and its strides in `unit`s.
static std::pair<Sizes, Sizes> layOut(const Result &type, const Sizes &sizes,
                                      int64_t unit) {
  Sizes stored = type.storageShape(sizes);
  bool isPlain = !isBlocked(type) && stored.size() == sizes.size();
  Sizes strides(stored.size());
  for (size_t i = stored.size(); i-- > 0; unit *= std::max(stored[i], 1L))
    strides[isPlain ? type.order[i] : i] = unit;
  return {isPlain ? sizes : stored, strides};
}

static int64_t bytesOf(const Result &type, const Sizes &sizes) {
  Sizes stored = type.storageShape(sizes);
  return std::reduce(stored.begin(), stored.end(),
                     runtime::byteSize(type.dtype), std::multiplies());
}

static py::object label(py::object stored, const Result &type,
                        const Sizes &sizes) {
  return isBlocked(type) ? callHook("as_blocked", stored, sizes, type.format)
                         : std::move(stored);
}

py::object toNumPy(runtime::NewArray array, const Result &type) {
  static ByDType dtypes{};
  auto dtype = py::reinterpret_borrow<py::dtype>(
      remember(dtypes, "numpy_dtype", type.dtype));
  auto [shape, strides] =
      layOut(type, array.sizes, runtime::byteSize(type.dtype));
  void *data = array.memory.get();
  py::capsule owner(data, [](void *memory) { runtime::Free()(memory); });
  std::ignore = array.memory.release();
  return label(
      py::array(dtype, std::move(shape), std::move(strides), data, owner), type,
      array.sizes);
}

void *TorchResults::make(size_t number, const Sizes &sizes) {
  static ByDType makers{};
  alignas(runtime::kAlignment) static std::byte nothing;
  const Result &type = signature.results[number];
  auto [shape, strides] = layOut(type, sizes, 1);
  tensors.resize(signature.results.size());
  py::object &tensor = tensors[number];
  tensor =
      callPython(remember(makers, "torch_maker", type.dtype), shape, strides);
  runtime::Argument argument;
  if (TensorInfo info; !describeTensor(tensor, Kind::Torch, argument, info))
    raise(runtime::Failure{runtime::Status::NoMemory,
                           "torch gives a result no memory here"});
  runtime::os::adviseHugePages(static_cast<std::byte *>(argument.data),
                               bytesOf(type, sizes));
  return argument.data != nullptr ? argument.data : &nothing;
}

void *TorchResults::allocate(size_t number, const Sizes &sizes) noexcept {
  GilHeld held;
  try {
    return make(number, sizes);
  } catch (const std::exception &) {
    return nullptr;
  }
}

py::object TorchResults::take(size_t number, const runtime::NewArray &array) {
  const Result &type = signature.results[number];
  // An exported library allocates for itself.
  if (array.memory)
    std::memcpy(make(number, array.sizes), array.memory.get(),
                bytesOf(type, array.sizes));
  return label(tensors[number], type, array.sizes);
}

} // namespace fractile::python
