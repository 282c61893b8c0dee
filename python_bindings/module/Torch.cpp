//===- Torch.cpp - What a call owes to PyTorch ----------------------------===//

#include "python_bindings/module/Torch.h"

namespace fractile::python {
namespace {

/// Looked up once a torch tensor has been seen, and kept for good.
struct Names {
  PyObject *isNegated = PyUnicode_InternFromString("is_neg");
  PyObject *storage = PyUnicode_InternFromString("untyped_storage");
  PyObject *address = PyUnicode_InternFromString("data_ptr");
  PyObject *bytes = PyUnicode_InternFromString("nbytes");
  PyObject *requiresGrad = PyUnicode_InternFromString("requires_grad");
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
  PyObject *answer =
      mayWaitForGil(PyObject_CallMethodNoArgs, object.ptr(), method);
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

bool mayNeedGradient(py::handle tensor) {
  const Names &names = Names::get();
  PyObject *level =
      PyDict_GetItemWithError(PyModule_GetDict(names.forwardMode), names.level);
  if (level != nullptr && PyLong_AsLong(level) >= 0)
    return true;
  return steal(PyObject_GetAttr(tensor.ptr(), names.requiresGrad)).ptr() ==
             Py_True &&
         callPython(names.isGradEnabled).ptr() == Py_True;
}

void markWritten(py::handle tensor) {
  callPython(Names::get().incrementVersions, py::make_tuple(tensor));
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
