//===- Scalars.cpp - Passes Python's numbers at run time ------------------===//

#include "python_bindings/module/Scalars.h"

#include "runtime/abi/Elements.h"

namespace fractile::python {

using runtime::DType;

static std::optional<uint64_t> integerBits(py::handle number, DType dtype) {
  auto integer = py::int_(py::reinterpret_borrow<py::object>(number));
  int overflow = 0;
  int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (dtype == DType::U64) {
    uint64_t bits = PyLong_AsUnsignedLongLong(integer.ptr());
    bool fits = PyErr_Occurred() == nullptr;
    PyErr_Clear();
    return fits ? std::optional(bits) : std::nullopt;
  }
  const auto *low = reinterpret_cast<const std::byte *>(&value);
  if (overflow != 0 || runtime::loadInteger(low, dtype) != value)
    return std::nullopt;
  return value;
}

uint64_t scalarBits(py::handle number, DType dtype, py::handle name) {
  std::optional<uint64_t> bits;
  if (!runtime::isFloat(dtype)) {
    bits = integerBits(number, dtype);
  } else if (double real = PyFloat_AsDouble(number.ptr());
             PyErr_Occurred() == nullptr) {
    runtime::storeDouble(reinterpret_cast<std::byte *>(&bits.emplace(0)), dtype,
                         real);
  }
  if (bits)
    return *bits;
  PyErr_Clear();
  raise(runtime::Failure{runtime::Status::BadArgument,
                         py::str("argument '{}' is {!r}, which does not fit {}")
                             .format(name, number, runtime::nameOf(dtype))});
}

} // namespace fractile::python
