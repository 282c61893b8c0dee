//===- Encoding.h - Signatures and the like as bytes ----------------------===//
//
// Only the build that wrote the bytes reads them, so this is no stored format.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_LAUNCH_ENCODING_H
#define FRACTILE_RUNTIME_LAUNCH_ENCODING_H

#include "runtime/launch/Arguments.h"

#include <cstring>

namespace fractile::runtime {

/// Lists the fields of each type that can be encoded, for both directions.
template <typename Coder>
void fieldsOf(Coder &code, Axis &axis) {
  code(axis.size, axis.stride, axis.block, axis.inner);
}
template <typename Coder>
void fieldsOf(Coder &code, Parameter &parameter) {
  code(parameter.name, parameter.dtype, parameter.axes, parameter.read,
       parameter.written, parameter.scalar, parameter.steers);
}
template <typename Coder>
void fieldsOf(Coder &code, Result &result) {
  code(result.argument, result.dtype, result.order, result.blocks,
       result.format);
}
template <typename Coder>
void fieldsOf(Coder &code, Signature &signature) {
  code(signature.parameters, signature.results, signature.tuple,
       signature.steersItself);
}

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Encoder {
public:
  template <typename... T>
  void operator()(const T &...values) {
    (add(values), ...);
  }

  std::string bytes;

private:
  template <typename T>
  void add(const T &value) {
    if constexpr (Number<T>) {
      auto word = static_cast<int64_t>(value);
      bytes.append(reinterpret_cast<const char *>(&word), sizeof(word));
    } else {
      T copy = value;
      fieldsOf(*this, copy);
    }
  }
  void add(const std::string &text) {
    add(text.size());
    bytes += text;
  }
  void add(const std::optional<int> &number) { add(number.value_or(-1)); }
  template <typename T>
  void add(const std::vector<T> &items) {
    add(items.size());
    for (const T &item : items)
      add(item);
  }
};

class Decoder {
public:
  explicit Decoder(std::string_view bytes) : rest(bytes) {}

  template <typename... T>
  void operator()(T &...values) {
    (take(values), ...);
  }

  /// Whether the bytes were neither too few nor too many.
  bool isDone() const { return isWhole && rest.empty(); }

private:
  std::string_view takeBytes(size_t count) {
    isWhole &= count <= rest.size();
    std::string_view front = rest.substr(0, count);
    rest.remove_prefix(front.size());
    return front;
  }
  int64_t takeWord() {
    int64_t word = 0;
    if (std::string_view front = takeBytes(sizeof(word)); isWhole)
      std::memcpy(&word, front.data(), sizeof(word));
    return word;
  }

  template <typename T>
  void take(T &value) {
    if constexpr (Number<T>)
      value = static_cast<T>(takeWord());
    else
      fieldsOf(*this, value);
  }
  void take(std::string &text) { text = takeBytes(takeWord()); }
  void take(std::optional<int> &number) {
    if (int64_t word = takeWord(); word >= 0)
      number = static_cast<int>(word);
  }
  template <typename T>
  void take(std::vector<T> &items) {
    for (int64_t left = takeWord(); left > 0 && isWhole; --left)
      take(items.emplace_back());
  }

  std::string_view rest;
  bool isWhole = true;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_LAUNCH_ENCODING_H
