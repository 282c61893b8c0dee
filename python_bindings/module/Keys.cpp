//===- Keys.cpp - Keys Python values by their contents --------------------===//

#include "python_bindings/module/Keys.h"

namespace fractile::python {

/// Containers deeper than this are watched for cycles too.
constexpr int kSurelyAcyclic = 8;
constexpr int kMaxDepth = 200;

static py::object steal(PyObject *object) {
  if (object == nullptr)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

bool Key::equals(py::handle other) const {
  return bytes == llvm::StringRef(PyBytes_AS_STRING(other.ptr()),
                                  PyBytes_GET_SIZE(other.ptr()));
}

py::tuple Key::referents() const {
  py::tuple tuple(held.size());
  for (size_t i = 0; i < held.size(); ++i)
    tuple[i] = held[i];
  return tuple;
}

void Key::addIdentity(py::handle object) {
  addRaw('@');
  addRaw(reinterpret_cast<uintptr_t>(object.ptr()));
  held.push_back(py::reinterpret_borrow<py::object>(object));
}

bool Key::addIfSeen(py::handle object) {
  auto [entry, isNew] = seen.try_emplace(object.ptr(), seen.size());
  if (isNew) {
    held.push_back(py::reinterpret_borrow<py::object>(object));
    return false;
  }
  addRaw('^');
  addRaw(entry->second);
  return true;
}

void Key::addText(py::handle text) {
  size_t size = PyUnicode_GET_LENGTH(text.ptr()) * PyUnicode_KIND(text.ptr());
  addRaw(static_cast<char>(PyUnicode_KIND(text.ptr())));
  addRaw(static_cast<uint32_t>(size));
  addBytes({static_cast<const char *>(PyUnicode_DATA(text.ptr())), size});
}

void Key::addItems(py::handle sequence) {
  addRaw(PyList_Check(sequence.ptr()) ? '[' : '(');
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence.ptr()); ++i)
    addValue(py::reinterpret_borrow<py::object>(
        PySequence_Fast_GET_ITEM(sequence.ptr(), i)));
  addRaw(')');
}

void Key::addEntries(py::handle dict) {
  addRaw('{');
  PyObject *name = nullptr;
  PyObject *value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &name, &value) != 0;) {
    auto kept = py::reinterpret_borrow<py::object>(value);
    addValue(py::reinterpret_borrow<py::object>(name));
    addValue(kept);
  }
  addRaw('}');
}

/// By code and bindings, so that a lambda written at the call is no new kernel.
void Key::addFunction(py::handle function) {
  addRaw('f');
  addIdentity(PyFunction_GET_CODE(function.ptr()));
  addIdentity(PyFunction_GET_GLOBALS(function.ptr()));
  addValue(PyFunction_GET_DEFAULTS(function.ptr()));
  addValue(PyFunction_GET_KW_DEFAULTS(function.ptr()));
  if (PyObject *closure = PyFunction_GET_CLOSURE(function.ptr()))
    for (py::handle cell : py::reinterpret_borrow<py::tuple>(closure))
      addValue(py::reinterpret_borrow<py::object>(PyCell_GET(cell.ptr())));
}

void Key::addObject(py::handle object) {
  Kind kind = kindOf(object);
  if (kind == Kind::Identity) {
    addIdentity(object);
    return;
  }
  addRaw('o');
  addIdentity(py::type::handle_of(object));
  if (kind == Kind::Sequence)
    addItems(object);
  else if (kind == Kind::Mapping)
    addEntries(object);
  else if (kind != Kind::Fields)
    addValue(hook("freeze")(object));
  else if (!addIfSeen(object))
    addEntries(steal(PyObject_GenericGetDict(object.ptr(), nullptr)));
}

void Key::addValue(py::handle value) {
  PyObject *object = value.ptr();
  int overflow = 0;
  if (object == nullptr) {
    addRaw('?');
  } else if (object == Py_None || PyBool_Check(object)) {
    addRaw(object == Py_None ? 'N' : object == Py_True ? 'T' : 'F');
  } else if (PyLong_CheckExact(object)) {
    addRaw('i');
    addRaw(PyLong_AsLongLongAndOverflow(object, &overflow));
    if (overflow != 0)
      addText(steal(PyNumber_ToBase(object, 16)));
  } else if (PyFloat_CheckExact(object)) {
    addRaw('d');
    addRaw(PyFloat_AS_DOUBLE(object));
  } else if (PyUnicode_CheckExact(object)) {
    addText(value);
  } else if ((depth < kSurelyAcyclic && !PyFunction_Check(object)) ||
             !addIfSeen(value)) {
    if (++depth > kMaxDepth)
      raise(runtime::Failure{runtime::Status::BadArgument,
                             "a compile-time value nests over 200 deep"});
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object))
      addItems(value);
    else if (PyDict_CheckExact(object))
      addEntries(value);
    else if (PyFunction_Check(object))
      addFunction(value);
    else
      addObject(value);
    --depth;
  }
}

void Key::addGuards(py::handle guards) {
  for (py::handle guard : py::reinterpret_borrow<py::tuple>(guards)) {
    PyObject *holder = PyTuple_GET_ITEM(guard.ptr(), 0);
    if (PyDict_Check(holder))
      holder = PyDict_GetItem(holder, PyTuple_GET_ITEM(guard.ptr(), 1));
    else if (PyCell_Check(holder))
      holder = PyCell_GET(holder);
    auto value = py::reinterpret_borrow<py::object>(holder);
    for (py::handle name :
         py::reinterpret_borrow<py::tuple>(PyTuple_GET_ITEM(guard.ptr(), 2)))
      if (value)
        value = py::getattr(value, name, py::handle());
    addValue(value);
  }
}

} // namespace fractile::python
