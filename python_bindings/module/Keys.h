//===- Keys.h - Keys Python values by their contents ------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_KEYS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_KEYS_H

#include "python_bindings/module/Hooks.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallString.h"

namespace fractile::python {

/// Bytes that are equal only if a kernel cannot tell the values apart: 1, 1.0
/// and True all differ.
class Key {
public:
  void addValue(py::handle value);

  /// Adds what each guard reads now. A guard is `(holder, name, attributes)`:
  /// an entry of a dict, the contents of a cell or else the holder itself, and
  /// then a path of attributes from there.
  void addGuards(py::handle guards);

  template <typename T>
  void addRaw(const T &data) {
    addBytes({reinterpret_cast<const char *>(&data), sizeof(T)});
  }
  void addBytes(llvm::StringRef data) { bytes += data; }

  py::bytes toBytes() const { return {bytes.data(), bytes.size()}; }
  bool equals(py::handle other) const;

  /// The objects whose addresses are in the key. They must outlive it.
  py::tuple referents() const;

private:
  void addIdentity(py::handle object);
  void addText(py::handle text);
  void addItems(py::handle sequence);
  void addEntries(py::handle dict);
  void addFunction(py::handle function);
  void addObject(py::handle object);
  bool addIfSeen(py::handle object);

  llvm::SmallString<512> bytes;
  llvm::SmallVector<py::object, 16> held;
  /// Numbers the objects that may be part of a cycle.
  llvm::SmallDenseMap<PyObject *, unsigned, 4> seen;
  int depth = 0;
};

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_KEYS_H
