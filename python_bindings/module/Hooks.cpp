//===- Hooks.cpp - What the module asks of the package --------------------===//

#include "python_bindings/module/Hooks.h"

#include "runtime/os/Process.h"

#include "llvm/ADT/DenseMap.h"

namespace fractile::python {

/// What a signal's handler raised, until the kernel has returned.
static py::error_already_set *interruption = nullptr;

py::object hook(const char *name) {
  static PyObject *hooks = nullptr;
  if (hooks == nullptr)
    hooks = py::module_::import("fractile._hooks").release().ptr();
  return py::handle(hooks).attr(name);
}

Kind kindOf(py::handle value) {
  constexpr size_t mostTypes = 1024;
  // Holding each type keeps its address from being reused.
  static auto &kinds =
      *new llvm::DenseMap<PyTypeObject *, std::pair<Kind, py::object>>;
  PyTypeObject *key = Py_TYPE(value.ptr());
  if (auto found = kinds.find(key); found != kinds.end())
    return found->second.first;
  py::type type = py::type::of(value);
  auto kind = callHook("classify", type).cast<Kind>();
  if (kinds.size() >= mostTypes)
    std::exchange(kinds, std::remove_reference_t<decltype(kinds)>()).clear();
  kinds.try_emplace(key, kind, type);
  return kind;
}

py::str decode(const std::string &text) {
  PyObject *decoded =
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr)
    throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

[[noreturn]] static void raise(const py::object &exception) {
  py::set_error(py::type::of(exception), exception);
  throw py::error_already_set();
}

void raise(const Message &compileError) {
  raise(callHook("compile_error", decode(compileError.text),
                 decode(compileError.file), compileError.line,
                 decode(compileError.remedy), compileError.isCapacity));
}

bool attendToSignals() {
  // Python handles them on its main thread alone.
  if (!runtime::os::isMainThread())
    return false;
  GilHeld held;
  if (PyErr_CheckSignals() == 0)
    return false;
  interruption = new py::error_already_set;
  return true;
}

void raise(const runtime::Failure &failure) {
  if (failure.status == runtime::Status::Interrupted)
    throw py::error_already_set(*std::unique_ptr<py::error_already_set>(
        std::exchange(interruption, nullptr)));
  raise(callHook("launch_error", failure.status, decode(failure.message),
                 decode(failure.file), failure.line));
}

} // namespace fractile::python
