//===- Keys.h - Keys Python values by their state ---------------*- C++ -*-===//

#ifndef FRACTILE_PYTHON_BINDINGS_MODULE_KEYS_H
#define FRACTILE_PYTHON_BINDINGS_MODULE_KEYS_H

#include "python_bindings/module/Hooks.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallString.h"

namespace fractile::python {

/// Bytes that are equal only if a trace cannot tell the values apart: 1, 1.0
/// and True all differ, and so do one list and two equal ones.
class Key {
public:
  /// `uses` is a `fractile._guards.names.Uses`: which attributes and variables
  /// matter, and how much.
  explicit Key(py::handle uses) : uses(uses) {}

  /// An empty key that can tell when it meets an object of `earlier` again.
  explicit Key(const Key *earlier)
      : uses(earlier->uses), usesAll(earlier->usesAll), earlier(earlier),
        room(earlier->room) {}

  void addValue(py::handle value);

  /// Adds what each `fractile._guards.names.Guard` reads now.
  void addGuards(py::handle guards);

  template <typename T>
  void addRaw(const T &data) {
    size_t size = bytes.size();
    bytes.resize_for_overwrite(size + sizeof(T));
    std::memcpy(&bytes[size], &data, sizeof(T));
  }
  void addBytes(llvm::StringRef data) { bytes += data; }

  py::bytes toBytes() const { return {bytes.data(), bytes.size()}; }
  bool equals(py::handle other) const;
  /// A 128-bit hash, which a dict looks up faster than it would the bytes.
  py::bytes digest() const;

  /// The objects whose addresses are in the key. They must outlive it.
  py::tuple referents() const;

private:
  /// The first three are as in `fractile._guards.names.Use`.
  enum class Use : uint8_t { Whole, Table, Outline, Unread };

  template <typename T>
  void addTagged(char tag, T data) {
    size_t size = bytes.size();
    bytes.resize_for_overwrite(size + 1 + sizeof(T));
    char *end = &bytes[size];
    *end = tag;
    std::memcpy(end + 1, &data, sizeof(T));
  }

  Use useOf(py::handle name, Use otherwise = Use::Unread);
  void addUsed(py::handle value, Use use);
  void addIdentity(py::handle object);
  void addVersion(PyTypeObject *type);
  void addText(py::handle text);
  void addItems(py::handle sequence);
  void addEntries(py::handle dict, bool isWhole);
  void addFunction(py::handle function);
  void addBuiltin(py::handle builtin);
  void addTensor(py::handle tensor, Kind kind, bool withContents);
  void addObject(py::handle object);
  bool addScalar(py::handle value);
  bool addIfSeen(py::handle object);
  std::optional<unsigned> numberOf(py::handle object) const;

  py::handle uses;
  std::optional<bool> usesAll;
  const Key *earlier = nullptr;
  llvm::SmallString<512> bytes;
  llvm::SmallVector<py::object, 16> identified;
  /// The objects that have been met, and the numbers of all but the first few.
  llvm::SmallVector<py::object, 16> met;
  llvm::DenseMap<PyObject *, unsigned> later;
  /// The bytes of arrays that may still be read. Beyond this, tracing again
  /// costs less than hashing would.
  size_t room = 1 << 20;
  int depth = 0;
};

} // namespace fractile::python

#endif // FRACTILE_PYTHON_BINDINGS_MODULE_KEYS_H
