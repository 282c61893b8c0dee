//===- Hooks.h - What the module asks of the package ------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_HOOKS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_HOOKS_H

#include "compiler/driver/Program.h"
#include "python_bindings/module/Gil.h"

namespace fractile::python {

/// A name in `fractile._hooks`.
py::object hook(const char *name);

template <typename... Arguments>
py::object callHook(const char *name, Arguments &&...arguments) {
  return callPython(hook(name), std::forward<Arguments>(arguments)...);
}

/// How values of one type take part in a call; the package decides.
enum class Kind : uint8_t {
  /// Constants, by how they are keyed.
  Identity,
  Fields,
  Sequence,
  Namespace,
  Frozen,
  /// Frozen too, unless the parameter is an `ft.Scalar`.
  Boolean,
  Integer,
  Real,
  /// Tensors, by how their memory is found.
  NumPy,
  Torch,
  DLPack,
  Blocked
};

Kind kindOf(py::handle value);

/// Text from the compiler, whose file names need not be UTF-8.
py::str decode(const std::string &text);

/// Runs Python's signal handlers from inside a kernel. If one raises, gives
/// true, and `raise` passes that on.
bool attendToSignals();

[[noreturn]] void raise(const Message &compileError);
[[noreturn]] void raise(const runtime::Failure &failure);

/// Runs the compiler without the GIL, and raises its error.
template <typename Work>
auto compiling(Work work) {
  auto result = [&] {
    InCompiler inCompiler;
    return work();
  }();
  if (const auto *error = std::get_if<Message>(&result))
    raise(*error);
  return std::get<0>(std::move(result));
}

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_HOOKS_H
