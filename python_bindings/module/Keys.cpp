//===- Keys.cpp - Keys Python values by their state -----------------------===//

#include "python_bindings/module/Keys.h"

#include "python_bindings/module/Tensors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace fractile::python {

/// Deeper than this, tuples too are numbered, so that sharing among them does
/// not multiply the work.
constexpr int kShallow = 8;
constexpr int kMaxDepth = 200;

/// So many objects are searched faster than they are hashed.
constexpr size_t kFewObjects = 16;

static py::object borrow(PyObject *object) {
  return py::reinterpret_borrow<py::object>(object);
}

bool Key::equals(py::handle other) const {
  return bytes == llvm::StringRef(PyBytes_AS_STRING(other.ptr()),
                                  PyBytes_GET_SIZE(other.ptr()));
}

py::bytes Key::digest() const {
  llvm::XXH128_hash_t hash =
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  return {reinterpret_cast<const char *>(&hash), sizeof hash};
}

py::tuple Key::referents() const {
  py::tuple tuple(identified.size());
  for (size_t i = 0; i < identified.size(); ++i)
    tuple[i] = identified[i];
  return tuple;
}

Key::Use Key::useOf(py::handle name, Use otherwise) {
  if (!usesAll)
    usesAll = PyDict_GetItemWithError(uses.ptr(), Py_None) != nullptr;
  if (*usesAll)
    return Use::Whole;
  PyObject *use = PyDict_GetItemWithError(uses.ptr(), name.ptr());
  return use != nullptr ? static_cast<Use>(PyLong_AsSsize_t(use)) : otherwise;
}

void Key::addIdentity(py::handle object) {
  addTagged('@', reinterpret_cast<uintptr_t>(object.ptr()));
  identified.push_back(borrow(object.ptr()));
  if (PyType_Check(object.ptr()))
    addVersion(reinterpret_cast<PyTypeObject *>(object.ptr()));
}

/// Python renumbers a class whenever it or one of its bases changes, at the
/// next lookup. It gives up on one that changes very often.
void Key::addVersion(PyTypeObject *type) {
  if (PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) != 0)
    return;
  static PyObject *anyName = PyUnicode_InternFromString("__doc__");
  if (type->tp_version_tag == 0)
    _PyType_Lookup(type, anyName);
  addRaw(type->tp_version_tag);
  if (type->tp_version_tag != 0)
    return;
  for (py::handle base : py::reinterpret_borrow<py::tuple>(type->tp_mro))
    if (PyObject *members =
            reinterpret_cast<PyTypeObject *>(base.ptr())->tp_dict)
      for (auto [name, member] : py::reinterpret_borrow<py::dict>(members)) {
        addText(py::str(name));
        addRaw(reinterpret_cast<uintptr_t>(member.ptr()));
        identified.push_back(borrow(member.ptr()));
      }
}

std::optional<unsigned> Key::numberOf(py::handle object) const {
  for (unsigned i = 0; i < std::min(met.size(), kFewObjects); ++i)
    if (met[i].is(object))
      return i;
  auto found = later.find(object.ptr());
  return found != later.end() ? std::optional(found->second) : std::nullopt;
}

bool Key::addIfSeen(py::handle object) {
  for (const Key *key : {earlier, static_cast<const Key *>(this)})
    if (auto number = key != nullptr ? key->numberOf(object) : std::nullopt) {
      addTagged(key == this ? '^' : '<', *number);
      return true;
    }
  if (met.size() >= kFewObjects)
    later[object.ptr()] = met.size();
  met.push_back(borrow(object.ptr()));
  return false;
}

void Key::addText(py::handle text) {
  size_t size = PyUnicode_GET_LENGTH(text.ptr()) * PyUnicode_KIND(text.ptr());
  addTagged(static_cast<char>(PyUnicode_KIND(text.ptr())),
            static_cast<uint32_t>(size));
  addBytes({static_cast<const char *>(PyUnicode_DATA(text.ptr())), size});
}

/// Adds a value that refers to no other, if it is one.
LLVM_ATTRIBUTE_ALWAYS_INLINE bool Key::addScalar(py::handle value) {
  PyObject *object = value.ptr();
  if (object == nullptr) {
    addRaw('?');
  } else if (object == Py_None || PyBool_Check(object)) {
    addRaw(object == Py_None ? 'N' : object == Py_True ? 'T' : 'F');
  } else if (PyLong_CheckExact(object)) {
    int overflow = 0;
    addTagged('i', PyLong_AsLongLongAndOverflow(object, &overflow));
    if (overflow != 0)
      addText(steal(PyNumber_ToBase(object, 16)));
  } else if (PyFloat_CheckExact(object)) {
    addTagged('d', PyFloat_AS_DOUBLE(object));
  } else if (PyUnicode_CheckExact(object)) {
    addText(value);
  } else if (PyBytes_CheckExact(object)) {
    addRaw('b');
    addRaw(llvm::xxh3_128bits(
        {reinterpret_cast<const uint8_t *>(PyBytes_AS_STRING(object)),
         static_cast<size_t>(PyBytes_GET_SIZE(object))}));
  } else {
    return false;
  }
  return true;
}

void Key::addItems(py::handle sequence) {
  addRaw(PyList_Check(sequence.ptr()) ? '[' : '(');
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence.ptr()); ++i)
    if (PyObject *item = PySequence_Fast_GET_ITEM(sequence.ptr(), i);
        !addScalar(item))
      addValue(borrow(item));
  addRaw(')');
}

/// Unless it is wanted whole, the dict holds attributes, and only those that
/// are used count.
void Key::addEntries(py::handle dict, bool isWhole) {
  addRaw('{');
  PyObject *name = nullptr;
  PyObject *value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &name, &value) != 0;) {
    Use use = isWhole ? Use::Whole : useOf(name);
    if (use == Use::Unread)
      continue;
    py::object kept = borrow(value);
    // An attribute is one of the few names in `uses`, whose hashes differ.
    if (!isWhole && !*usesAll && PyUnicode_CheckExact(name))
      addTagged('.', PyObject_Hash(name));
    else
      addValue(borrow(name));
    addUsed(kept, use);
  }
  addRaw('}');
}

void Key::addUsed(py::handle value, Use use) {
  PyObject *object = value.ptr();
  if (object == nullptr || use == Use::Whole) {
    addValue(value);
  } else if (use == Use::Table && PyDict_Check(object)) {
    addEntries(value, /*isWhole=*/false);
  } else if (PyList_CheckExact(object) || PyLong_CheckExact(object) ||
             PyFloat_CheckExact(object)) {
    addRaw('-');
    addRaw(reinterpret_cast<uintptr_t>(Py_TYPE(object)));
  } else {
    Kind kind = kindOf(value);
    isTensor(kind) ? addTensor(value, kind, /*withContents=*/false)
                   : addValue(value);
  }
}

/// By code and bindings, so that a lambda written at the call is no new kernel.
void Key::addFunction(py::handle handle) {
  auto *function = reinterpret_cast<PyFunctionObject *>(handle.ptr());
  addRaw('f');
  addIdentity(function->func_code);
  addIdentity(function->func_globals);
  addValue(function->func_name);
  addValue(borrow(function->func_defaults));
  addValue(borrow(function->func_kwdefaults));
  if (function->func_dict != nullptr)
    addEntries(borrow(function->func_dict), /*isWhole=*/false);
  if (function->func_closure == nullptr)
    return;
  py::object names = steal(PyCode_GetFreevars(
      reinterpret_cast<PyCodeObject *>(function->func_code)));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(function->func_closure); ++i)
    if (Use use = useOf(PyTuple_GET_ITEM(names.ptr(), i)); use != Use::Unread) {
      addRaw(i);
      addUsed(borrow(PyCell_GET(PyTuple_GET_ITEM(function->func_closure, i))),
              use);
    }
}

/// Its `self` is the object of a method, or else a module or the like.
void Key::addBuiltin(py::handle handle) {
  auto *builtin = reinterpret_cast<PyCFunctionObject *>(handle.ptr());
  addRaw('c');
  addRaw(reinterpret_cast<uintptr_t>(builtin->m_ml));
  identified.push_back(borrow(handle.ptr()));
  if (builtin->m_self != nullptr && kindOf(builtin->m_self) != Kind::Identity)
    addValue(builtin->m_self);
  else
    addRaw(reinterpret_cast<uintptr_t>(builtin->m_self));
}

/// A tensor that is not an argument can be read only while tracing, as plain
/// data.
void Key::addTensor(py::handle tensor, Kind kind, bool withContents) {
  addRaw('t');
  addIdentity(py::type::handle_of(tensor));
  runtime::Argument argument;
  if (TensorInfo info;
      !withContents && describeTensor(tensor, kind, argument, info)) {
    addRaw(argument.dtype);
    addRaw(argument.rank);
    for (int i = 0; i < argument.rank; ++i)
      addRaw(argument.sizes[i]);
    return;
  }
  py::tuple read = callHook("read_tensor", tensor, withContents, room);
  room -= read[1].cast<size_t>();
  addValue(read[0]);
}

void Key::addObject(py::handle object) {
  Kind kind = kindOf(object);
  if (kind == Kind::Identity) {
    addIdentity(object);
    return;
  }
  if (addIfSeen(object))
    return;
  if (isTensor(kind)) {
    addTensor(object, kind, /*withContents=*/true);
    return;
  }
  addRaw('o');
  py::handle type = py::type::handle_of(object);
  addIdentity(type);
  if (kind == Kind::Sequence) {
    addItems(object);
    return;
  }
  bool isWhole = kind == Kind::Namespace || useOf(type) == Use::Whole;
  if (kind == Kind::Fields || kind == Kind::Namespace) {
    addEntries(steal(PyObject_GenericGetDict(object.ptr(), nullptr)), isWhole);
    return;
  }
  py::tuple frozen = callHook("freeze", object);
  addValue(frozen[0]);
  addEntries(frozen[1], isWhole);
}

void Key::addValue(py::handle value) {
  if (addScalar(value))
    return;
  PyObject *object = value.ptr();
  if (++depth > kMaxDepth) {
    addIdentity(hook("TOO_DEEP"));
  } else if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) {
    if ((depth < kShallow && PyTuple_CheckExact(object)) || !addIfSeen(value))
      addItems(value);
  } else if (PyDict_CheckExact(object)) {
    if (!addIfSeen(value))
      addEntries(value, /*isWhole=*/true);
  } else if (PyFunction_Check(object)) {
    if (!addIfSeen(value))
      addFunction(value);
  } else if (PyModule_CheckExact(object) || PyCode_Check(object)) {
    addIdentity(value);
  } else if (PyMethod_Check(object)) {
    addRaw('m');
    addValue(PyMethod_GET_FUNCTION(object));
    addValue(PyMethod_GET_SELF(object));
  } else if (PyCFunction_Check(object)) {
    addBuiltin(value);
  } else {
    addObject(value);
  }
  --depth;
}

/// Runs no code: a module's `__getattr__` is guarded as any other function.
static PyObject *findIn(PyObject *holder, PyObject *name) {
  if (PyDict_CheckExact(holder))
    return PyDict_GetItemWithError(holder, name);
  if (PyCell_Check(holder))
    return PyCell_GET(holder);
  if (PyFunction_Check(holder))
    return PyFunction_GET_CODE(holder);
  if (PyModule_Check(holder))
    holder = PyModule_GetDict(holder);
  else if (PyType_Check(holder))
    holder = reinterpret_cast<PyTypeObject *>(holder)->tp_dict;
  return holder != nullptr && PyDict_Check(holder)
             ? PyDict_GetItemWithError(holder, name)
             : nullptr;
}

void Key::addGuards(py::handle guards) {
  for (py::handle guard : py::reinterpret_borrow<py::tuple>(guards)) {
    PyObject *value = PyTuple_GET_ITEM(guard.ptr(), 0);
    PyObject *path = PyTuple_GET_ITEM(guard.ptr(), 1);
    PyObject *name = nullptr;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(path); ++i) {
      // A path goes through modules, and ends early at anything else.
      if (value == nullptr || (i > 0 && !PyModule_Check(value)))
        break;
      value = findIn(value, name = PyTuple_GET_ITEM(path, i));
    }
    bool hasOutline = name != nullptr && value != nullptr &&
                      !PyModule_CheckExact(value) && !PyCode_Check(value) &&
                      !PyFunction_Check(value);
    addUsed(borrow(value), hasOutline ? useOf(name, Use::Whole) : Use::Whole);
  }
}

} // namespace fractile::python
