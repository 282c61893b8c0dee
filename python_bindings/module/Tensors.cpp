//===- Tensors.cpp - Finds the memory of Python's tensors -----------------===//

#include "python_bindings/module/Tensors.h"

#include "python_bindings/module/DLPack.h"
#include "python_bindings/module/Torch.h"

#include <bit>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

namespace fractile::python {

using dlpack::TypeCode;
using runtime::Argument;
using runtime::DType;

static std::optional<DType> findDType(TypeCode code, int64_t bytes) {
  using runtime::NumberKind;
  switch (code) {
  case TypeCode::Float:
    return findDType(NumberKind::Float, 8 * bytes);
  case TypeCode::BFloat:
    return findDType(NumberKind::BFloat, 8 * bytes);
  case TypeCode::Int:
    return findDType(NumberKind::Signed, 8 * bytes);
  case TypeCode::UInt:
    return findDType(NumberKind::Unsigned, 8 * bytes);
  case TypeCode::E4M3:
    return findDType(NumberKind::FiniteFloat, 8 * bytes);
  case TypeCode::E5M2:
    return bytes == 1 ? std::optional(DType::E5M2) : std::nullopt;
  case TypeCode::Bool:
    return bytes == 1 ? std::optional(DType::Bool) : std::nullopt;
  default:
    return std::nullopt;
  }
}

static std::optional<DType> findDType(const py::dtype &dtype) {
  if (dtype.byteorder() ==
      (std::endian::native == std::endian::little ? '>' : '<'))
    return std::nullopt;
  // `ml_dtypes` registers its types at run time, with no fixed number.
  auto *scalar = reinterpret_cast<PyTypeObject *>(
      py::detail::array_descriptor_proxy(dtype.ptr())->typeobj);
  constexpr int firstUserType = 256;
  if (dtype.num() >= firstUserType) {
    for (DType own : {DType::BF16, DType::E4M3, DType::E5M2})
      if (std::string_view(scalar->tp_name).ends_with(runtime::nameOf(own)))
        return own;
    return std::nullopt;
  }
  switch (dtype.kind()) {
  case 'f':
    return findDType(TypeCode::Float, dtype.itemsize());
  case 'i':
    return findDType(TypeCode::Int, dtype.itemsize());
  case 'u':
    return findDType(TypeCode::UInt, dtype.itemsize());
  case 'b':
    return DType::Bool;
  default:
    return std::nullopt;
  }
}

static bool describeNumPy(py::handle tensor, Argument &argument) {
  auto array = py::reinterpret_borrow<py::array>(tensor);
  std::optional<DType> dtype = findDType(array.dtype());
  if (!dtype || array.ndim() > runtime::kMaxRank)
    return false;
  argument.data = const_cast<void *>(array.data());
  argument.dtype = *dtype;
  argument.rank = static_cast<int32_t>(array.ndim());
  argument.writable = array.writeable();
  std::copy_n(array.shape(), argument.rank, argument.sizes.begin());
  std::copy_n(array.strides(), argument.rank, argument.strides.begin());
  return true;
}

static bool describeDLTensor(const dlpack::Tensor &tensor, Argument &argument) {
  std::optional<DType> dtype = findDType(tensor.code, tensor.bits / 8);
  if (!dtype || tensor.lanes != 1 || tensor.deviceType != dlpack::kCpu ||
      tensor.rank > runtime::kMaxRank)
    return false;
  argument.data = static_cast<std::byte *>(tensor.data) + tensor.byteOffset;
  argument.dtype = *dtype;
  argument.rank = tensor.rank;
  argument.writable = true;
  int64_t elements = 1;
  for (int i = tensor.rank - 1; i >= 0; --i) {
    argument.sizes[i] = tensor.shape[i];
    argument.strides[i] =
        runtime::byteSize(*dtype) *
        (tensor.strides != nullptr ? tensor.strides[i] : elements);
    elements *= tensor.shape[i];
  }
  return tensor.data != nullptr || elements == 0;
}

/// The capsule is left unconsumed, so it frees the export when it goes.
static bool describeExport(py::handle tensor, Argument &argument,
                           TensorInfo &info) {
  info.capsule = callHook("export_dlpack", tensor);
  PyObject *capsule = info.capsule.ptr();
  if (PyCapsule_IsValid(capsule, "dltensor") != 0)
    return describeDLTensor(*static_cast<dlpack::Tensor *>(
                                PyCapsule_GetPointer(capsule, "dltensor")),
                            argument);
  if (PyCapsule_IsValid(capsule, "dltensor_versioned") == 0)
    return false;
  const auto &versioned = *static_cast<dlpack::VersionedTensor *>(
      PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  if (versioned.major != 1 || !describeDLTensor(versioned.tensor, argument))
    return false;
  argument.writable =
      (versioned.flags & (dlpack::kReadOnly | dlpack::kIsCopy)) == 0;
  return true;
}

static const dlpack::ExchangeApi *findExchangeApi(py::handle tensor) {
  py::object capsule = py::getattr(py::type::of(tensor),
                                   "__dlpack_c_exchange_api__", py::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0)
    return nullptr;
  const auto *api = static_cast<const dlpack::ExchangeApi *>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  return api->major == 1 && api->describe != nullptr ? api : nullptr;
}

static bool describeTorch(py::handle tensor, Argument &argument,
                          TensorInfo &info) {
  static const dlpack::ExchangeApi *api = findExchangeApi(tensor);
  info.torch = tensor;
  dlpack::Tensor described{};
  if (api != nullptr && api->describe(tensor.ptr(), &described) != 0) {
    PyErr_Clear();
    return false;
  }
  return (api != nullptr ? describeDLTensor(described, argument)
                         : describeExport(tensor, argument, info)) &&
         holdsItsValues(tensor, argument);
}

static bool describePlain(py::handle tensor, Kind kind, Argument &argument,
                          TensorInfo &info) {
  if (kind == Kind::NumPy)
    return describeNumPy(tensor, argument);
  if (kind == Kind::Torch)
    return describeTorch(tensor, argument, info);
  return kind == Kind::DLPack && describeExport(tensor, argument, info);
}

/// `Blocked._axes` gives, for each logical axis, its size and what
/// `Storage.locate` says of it.
static bool describeBlocked(py::handle blocked, Argument &argument,
                            TensorInfo &info) {
  py::object data = blocked.attr("data");
  Argument storage;
  if (!describePlain(data, kindOf(data), storage, info))
    return false;
  auto stored = py::cast<py::tuple>(blocked.attr("_stored"));
  if (!std::equal(stored.begin(), stored.end(), storage.sizes.begin(),
                  storage.sizes.begin() + storage.rank,
                  [](py::handle was, int64_t size) {
                    return was.cast<int64_t>() == size;
                  }))
    return false;
  argument = storage;
  argument.rank = 0;
  int64_t bytes = runtime::byteSize(storage.dtype);
  for (py::handle entry : blocked.attr("_axes")) {
    auto [size, outer, steps, inner] =
        entry.cast<std::tuple<int64_t, int, int64_t, int>>();
    int64_t block = inner < 0 ? 1 : storage.sizes[inner];
    int64_t within = block > 1 ? storage.strides[inner] : 0;
    int64_t between = storage.strides[outer] * steps;
    if (within % bytes != 0 || between % bytes != 0)
      return false;
    argument.sizes[argument.rank] = size;
    argument.strides[argument.rank++] = between;
    info.axes.push_back({size, between / bytes, block, within / bytes});
  }
  return true;
}

bool describeTensor(py::handle tensor, Kind kind, Argument &argument,
                    TensorInfo &info) {
  if (kind == Kind::Blocked)
    return describeBlocked(tensor, argument, info);
  if (!describePlain(tensor, kind, argument, info))
    return false;
  info.axes.resize(argument.rank);
  runtime::specialise(argument, info.axes);
  return true;
}

uint64_t generalise(py::handle variation, const Argument &argument,
                    TensorInfo &info) {
  if (variation.is_none() || PyTuple_GET_SIZE(variation.ptr()) != argument.rank)
    return 0;
  uint64_t classes = 0;
  bool isDynamic = false;
  for (int i = 0; i < argument.rank; ++i) {
    PyObject *limits = PyTuple_GET_ITEM(variation.ptr(), i);
    if (limits == Py_None ||
        (PyTuple_GET_SIZE(limits) > 0 && argument.sizes[i] <= 1))
      continue;
    isDynamic = true;
    info.axes[i].size = runtime::kDynamic;
    classes <<= 4;
    for (Py_ssize_t j = 0; j < PyTuple_GET_SIZE(limits); ++j)
      classes +=
          argument.sizes[i] > PyLong_AsLongLong(PyTuple_GET_ITEM(limits, j))
              ? 1
              : 0;
  }
  if (isDynamic)
    runtime::generaliseStrides(argument, info.axes);
  return classes;
}

static py::dtype unsignedLike(DType dtype) {
  return py::dtype("u" + std::to_string(runtime::byteSize(dtype)));
}

py::object viewBits(py::handle tensor, const Argument &argument,
                    const TensorInfo &info) {
  py::array bits(unsignedLike(argument.dtype),
                 std::vector(argument.sizes.begin(),
                             argument.sizes.begin() + argument.rank),
                 std::vector(argument.strides.begin(),
                             argument.strides.begin() + argument.rank),
                 argument.data,
                 info.capsule ? py::handle(info.capsule) : tensor);
  if (!argument.writable)
    bits.attr("setflags")(/*write=*/false);
  return bits;
}

} // namespace fractile::python
