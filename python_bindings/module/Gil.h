//===- Gil.h - Leaves Python and enters it again ----------------*- C++ -*-===//
//
// While the interpreter exits, a daemon thread that asks for the GIL is ended
// with `pthread_exit`, which unwinds its stack. Our destructors would then drop
// references without the GIL, or abort. So such a thread sleeps instead, as it
// does anyway from Python 3.14 on.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_GIL_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_GIL_H

#include <pybind11/pybind11.h>

namespace fractile::python {

namespace py = pybind11;

[[noreturn]] void sleepForEver();

/// Calls a function of Python's C API that may wait for the GIL.
template <typename Function, typename... Arguments>
auto mayWaitForGil(Function function, Arguments... arguments) noexcept {
  try {
    return function(arguments...);
  } catch (...) {
    sleepForEver();
  }
}

/// Takes over a new reference, or throws the error that null stands for.
py::object steal(PyObject *object);

template <typename... Arguments>
py::object callPython(py::handle function, Arguments &&...arguments) {
  py::tuple packed = py::make_tuple(std::forward<Arguments>(arguments)...);
  return steal(
      mayWaitForGil(PyObject_CallObject, function.ptr(), packed.ptr()));
}

/// Lets other threads run Python while it exists.
class GilReleased {
public:
  GilReleased() = default;
  GilReleased(const GilReleased &) = delete;
  GilReleased &operator=(const GilReleased &) = delete;
  ~GilReleased() { mayWaitForGil(PyEval_RestoreThread, state); }

private:
  PyThreadState *state = PyEval_SaveThread();
};

/// Takes the GIL back inside a `GilReleased`.
class GilHeld {
public:
  GilHeld() = default;
  GilHeld(const GilHeld &) = delete;
  GilHeld &operator=(const GilHeld &) = delete;
  ~GilHeld() { PyGILState_Release(state); }

private:
  PyGILState_STATE state = mayWaitForGil(PyGILState_Ensure);
};

/// A `GilReleased` for which the process waits before it exits, since LLVM's
/// globals must outlive their use.
class InCompiler : GilReleased {
public:
  InCompiler();
  InCompiler(const InCompiler &) = delete;
  InCompiler &operator=(const InCompiler &) = delete;
  ~InCompiler();

  /// Called once, as the module loads.
  static void delayExit();
};

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_GIL_H
