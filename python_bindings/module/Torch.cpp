//===- Torch.cpp - What a call owes to PyTorch ----------------------------===//

#include "python_bindings/module/Torch.h"

namespace fractile::python {
namespace {

/// An attribute of one of the classes in `torch._C`.
PyObject *memberOf(const char *owner, const char *name) {
  return py::object(py::module_::import("torch._C").attr(owner).attr(name))
      .release()
      .ptr();
}

/// Looked up once a torch tensor has been seen, and kept for good. A search for
/// each method at each call would cost as much as the method.
struct Names {
  PyObject *isNegated = memberOf("TensorBase", "is_neg");
  PyObject *storage = memberOf("TensorBase", "untyped_storage");
  PyObject *address = memberOf("StorageBase", "data_ptr");
  PyObject *bytes = memberOf("StorageBase", "nbytes");
  PyObject *requiresGrad = memberOf("TensorBase", "requires_grad");
  PyObject *level = PyUnicode_InternFromString("_current_level");
  PyObject *forwardMode =
      py::module_::import("torch.autograd.forward_ad").release().ptr();
  PyObject *isGradEnabled =
      py::object(py::module_::import("torch").attr("is_grad_enabled"))
          .release()
          .ptr();
  PyObject *incrementVersions =
      py::object(py::module_::import("torch._C").attr("_increment_version"))
          .release()
          .ptr();

  static const Names &get() {
    static const Names *names = nullptr;
    if (names == nullptr)
      names = new Names;
    return *names;
  }
};

} // namespace

/// Gives null, with no error set, if there is no object or its method raises.
static py::object ask(py::handle object, PyObject *method) {
  if (!object)
    return {};
  PyObject *self = object.ptr();
  PyObject *answer =
      mayWaitForGil(PyObject_Vectorcall, method, &self, 1, nullptr);
  if (answer == nullptr)
    PyErr_Clear();
  return py::reinterpret_steal<py::object>(answer);
}

bool holdsItsValues(py::handle tensor, const runtime::Argument &argument) {
  const Names &names = Names::get();
  if (ask(tensor, names.isNegated).ptr() != Py_False)
    return false;
  // Torch has no negative strides.
  size_t end = reinterpret_cast<size_t>(argument.data) +
               runtime::byteSize(argument.dtype);
  for (int i = 0; i < argument.rank; ++i) {
    if (argument.sizes[i] == 0)
      return true;
    end += (argument.sizes[i] - 1) * argument.strides[i];
  }
  py::object storage = ask(tensor, names.storage);
  py::object address = ask(storage, names.address);
  py::object bytes = ask(storage, names.bytes);
  if (!address || !bytes || !PyLong_Check(bytes.ptr()))
    return false;
  size_t start = PyLong_AsSize_t(address.ptr());
  return start != 0 && end <= start + PyLong_AsSize_t(bytes.ptr());
}

bool isInForwardMode() {
  const Names &names = Names::get();
  PyObject *level =
      PyDict_GetItemWithError(PyModule_GetDict(names.forwardMode), names.level);
  return level != nullptr && PyLong_AsLong(level) >= 0;
}

bool needsGradient(py::handle tensor) {
  const Names &names = Names::get();
  return steal(Py_TYPE(names.requiresGrad)
                   ->tp_descr_get(names.requiresGrad, tensor.ptr(), nullptr))
                 .ptr() == Py_True &&
         callPython(names.isGradEnabled).ptr() == Py_True;
}

void markWritten(py::handle tensor) {
  py::object tensors = steal(PyTuple_Pack(1, tensor.ptr()));
  steal(mayWaitForGil(PyObject_CallOneArg, Names::get().incrementVersions,
                      tensors.ptr()));
}

bool isUnderDynamo() {
  return _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) !=
             _PyEval_EvalFrameDefault &&
         PyDict_GetItemString(PyImport_GetModuleDict(), "torch._dynamo") !=
             nullptr;
}

py::object hideFromDynamo(py::handle function) {
  return callPython(py::module_::import("torch.compiler").attr("disable"),
                    function);
}

} // namespace fractile::python
