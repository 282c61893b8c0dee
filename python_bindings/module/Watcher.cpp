//===- Watcher.cpp - Sees which functions a trace runs --------------------===//
//
// A profile function. It is in C++ because nearly all that it sees is the
// tracer itself, which it must pass over quickly.
//
//===----------------------------------------------------------------------===//

#include "python_bindings/module/Watcher.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace fractile::python {
namespace {

/// As `fractile._guards.modules.Role`.
enum class Role : uint8_t { Ours, Library, User, Output };

class Watcher {
public:
  Watcher(py::handle listener, py::handle gate)
      : listener(listener), gate(gate) {
    PyEval_SetProfile(onEvent, handle.ptr());
  }
  Watcher(const Watcher &) = delete;
  Watcher &operator=(const Watcher &) = delete;

  ~Watcher() {
    PyEval_SetProfile(outerFunction, outerObject.ptr());
    if (collects)
      PyGC_Enable();
  }

private:
  enum class Mode : uint8_t {
    /// In the tracer, or in a library that it called.
    Passing,
    Listening,
    /// In something that only writes output, with all that it calls.
    Muted
  };

  struct Level {
    PyFrameObject *frame;
    Mode mode;
    /// Whether it stands for a C function that `frame` called.
    bool isBuiltin = false;
  };

  static int onEvent(PyObject *handle, PyFrameObject *frame, int event,
                     PyObject *argument) {
    auto &self = *static_cast<Watcher *>(PyCapsule_GetPointer(handle, nullptr));
    try {
      self.see(frame, event, argument);
    } catch (py::error_already_set &error) {
      error.restore();
      return -1;
    } catch (const std::bad_alloc &) {
      PyErr_NoMemory();
      return -1;
    }
    return self.outerFunction == nullptr
               ? 0
               : self.outerFunction(self.outerObject.ptr(), frame, event,
                                    argument);
  }

  void see(PyFrameObject *frame, int event, PyObject *builtin) {
    const Level &top = levels.back();
    if (event == PyTrace_CALL) {
      levels.push_back({frame, enter(frame, top.mode)});
    } else if (event == PyTrace_C_CALL) {
      if (top.mode == Mode::Listening &&
          callPython(listener.attr("call"), py::handle(builtin),
                     steal(PyFrame_GetGlobals(frame)))
              .is(py::bool_(true)))
        levels.push_back({frame, Mode::Muted, true});
    } else if (top.frame == frame &&
               top.isBuiltin == (event != PyTrace_RETURN)) {
      levels.pop_back();
    }
  }

  Mode enter(PyFrameObject *frame, Mode callers) {
    if (callers == Mode::Muted)
      return callers;
    py::object globals = steal(PyFrame_GetGlobals(frame));
    py::object code =
        steal(reinterpret_cast<PyObject *>(PyFrame_GetCode(frame)));
    Role role = roleOf(globals);
    if (role == Role::Output)
      return Mode::Muted;
    if (!code.is(gate) && (role == Role::Ours ||
                           (role == Role::Library && callers == Mode::Passing)))
      return Mode::Passing;
    // The listener keeps the code alive.
    if (entered.insert({code.ptr(), globals.ptr()}).second)
      callPython(listener.attr("enter"), code, globals);
    return Mode::Listening;
  }

  Role roleOf(const py::object &globals) {
    if (auto known = roles.find(globals.ptr()); known != roles.end())
      return known->second.first;
    auto role = static_cast<Role>(callHook("role_of", globals).cast<int>());
    roles.try_emplace(globals.ptr(), role, globals);
    return role;
  }

  py::handle listener, gate;
  py::capsule handle{this};
  /// A profiler that is running goes on.
  Py_tracefunc outerFunction = PyThreadState_Get()->c_profilefunc;
  py::object outerObject =
      py::reinterpret_borrow<py::object>(PyThreadState_Get()->c_profileobj);
  /// The collector would run finalisers that are no part of the trace.
  bool collects = PyGC_Disable() != 0;
  std::vector<Level> levels{{nullptr, Mode::Passing}};
  llvm::DenseMap<PyObject *, std::pair<Role, py::object>> roles;
  llvm::DenseSet<std::pair<PyObject *, PyObject *>> entered;
};

} // namespace

py::object watch(py::handle listener, py::handle gate, py::handle function) {
  Watcher watcher(listener, gate);
  return callPython(function);
}

} // namespace fractile::python
