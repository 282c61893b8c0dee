//===- Weights.h - A mapped file of weights ---------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_MODEL_WEIGHTS_H
#define FRACTILE_RUNTIME_MODEL_WEIGHTS_H

#include "runtime/launch/Encoding.h"

namespace fractile::runtime::model {

/// What a library knows of the safetensors file that was written with it.
struct Contents {
  /// All that comes before the data, which holds their checksum too.
  std::string header;
  int64_t dataBytes = 0;
  uint64_t checksum = 0;
  /// Of each constant, in the data.
  std::vector<int64_t> offsets;
};

template <typename Coder>
void fieldsOf(Coder &code, Contents &contents) {
  code(contents.header, contents.dataBytes, contents.checksum,
       contents.offsets);
}

/// Fletcher's two sums, over each eighth 64-bit word, mixed. It finds damage at
/// the speed of memory, and is no defence against forgery.
uint64_t checksumOf(std::string_view data);

class Weights {
public:
  Weights() = default;
  Weights(const Weights &) = delete;
  Weights &operator=(const Weights &) = delete;
  ~Weights();

  /// Gives the reason if it cannot.
  std::optional<std::string> map(const char *path, const Contents &expected);

  std::span<const void *const> constants() const { return addresses; }

private:
  std::string_view file;
  std::vector<const void *> addresses;
};

} // namespace fractile::runtime::model

#endif // FRACTILE_RUNTIME_MODEL_WEIGHTS_H
