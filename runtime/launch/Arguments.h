//===- Arguments.h - What a kernel expects of its arguments -----*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_LAUNCH_ARGUMENTS_H
#define FRACTILE_RUNTIME_LAUNCH_ARGUMENTS_H

#include "runtime/abi/Abi.h"

#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fractile::runtime {

/// A size or stride that is only known at the call.
inline constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

/// A dynamic size is below this.
inline constexpr int64_t kSizeLimit = int64_t{1} << 40;

/// One axis of a parameter, in elements. Index i lies at
/// `i / block * stride + i % block * inner`.
struct Axis {
  int64_t size = 0;
  int64_t stride = kDynamic;
  int64_t block = 1;
  int64_t inner = 0;
};

struct Parameter {
  std::string name;
  DType dtype = DType::F32;
  std::vector<Axis> axes;
  bool read = false;
  bool written = false;
  /// Whether the caller passes a number.
  bool scalar = false;
  /// Whether indices or conditions are read from it.
  bool steers = false;
};

/// A returned tile: one of the arguments, or a new array.
struct Result {
  std::optional<int> argument;
  DType dtype = DType::F32;
  /// How a new array is stored, as in `#tile.storage`.
  std::vector<int64_t> order = {};
  std::vector<int64_t> blocks = {};
  int64_t format = 0;

  bool isRowMajor() const;
  /// The shape of the row-major array that holds a result of these sizes.
  std::vector<int64_t> storageShape(const std::vector<int64_t> &sizes) const;
};

struct Signature {
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  /// Whether a single result is wrapped in a tuple.
  bool tuple = false;
  /// Whether indices or conditions are read from what the kernel computes.
  bool steersItself = false;
};

/// Why `argument` cannot stand for `parameter`, if it cannot.
std::optional<std::string> findMismatch(const Parameter &parameter,
                                        const Argument &argument);

/// Sets the `axes` that code for `argument` is specialised on. They have all
/// its strides if its elements are dense, else those that are 1. Every other
/// pitch then shares one compilation.
void specialise(const Argument &argument, std::span<Axis> axes);

/// Makes dynamic the strides of `axes` that may change with their dynamic
/// sizes.
void generaliseStrides(const Argument &argument, std::span<Axis> axes);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_LAUNCH_ARGUMENTS_H
