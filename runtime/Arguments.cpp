//===- Arguments.cpp - What a kernel expects of its arguments -------------===//

#include "runtime/Arguments.h"

#include <algorithm>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <span>

namespace fractile::runtime {

std::string_view nameOf(DType dtype) {
  constexpr std::array names{"float32", "float16", "bfloat16", "int8",
                             "uint8",   "int16",   "int32",    "uint32",
                             "int64",   "uint64",  "bool"};
  return names[static_cast<size_t>(dtype)];
}

static bool isEmpty(const Argument &argument) {
  std::span sizes(argument.sizes.data(), argument.rank);
  return std::ranges::find(sizes, 0) != sizes.end();
}

static std::string describeShapes(const Parameter &parameter,
                                  const Argument &argument) {
  std::vector<int64_t> expected;
  expected.reserve(parameter.axes.size());
  for (const Axis &axis : parameter.axes)
    expected.push_back(axis.size);
  return fmt::format(
      "argument '{}' has shape [{}]; the kernel expects [{}]", parameter.name,
      fmt::join(std::span(argument.sizes.data(), argument.rank), ", "),
      fmt::join(expected, ", "));
}

std::optional<std::string> findMismatch(const Parameter &parameter,
                                        const Argument &argument) {
  if (argument.dtype != parameter.dtype)
    return fmt::format("argument '{}' has dtype {}; the kernel expects {}",
                       parameter.name, nameOf(argument.dtype),
                       nameOf(parameter.dtype));
  if (argument.rank != std::ssize(parameter.axes))
    return describeShapes(parameter, argument);
  for (int i = 0; i < argument.rank; ++i) {
    const Axis &axis = parameter.axes[i];
    if (axis.size != argument.sizes[i])
      return describeShapes(parameter, argument);
    int64_t bytes = byteSize(argument.dtype);
    if (axis.stride != kDynamic && argument.strides[i] != axis.stride * bytes &&
        axis.size > axis.block && !isEmpty(argument))
      return fmt::format("argument '{}' has a stride of {} bytes on axis {}; "
                         "the kernel was compiled for {}",
                         parameter.name, argument.strides[i], i,
                         axis.stride * bytes);
  }
  if (parameter.written && !argument.writable)
    return fmt::format("argument '{}' is read-only, but the kernel writes to "
                       "it; pass a writable array",
                       parameter.name);
  return std::nullopt;
}

/// Whether some order of the axes makes the elements contiguous.
static bool isDense(const Argument &argument) {
  int64_t expected = byteSize(argument.dtype);
  int left = 0;
  for (int i = 0; i < argument.rank; ++i)
    left += argument.sizes[i] > 1 ? 1 : 0;
  for (; left > 0; --left) {
    int i = argument.rank - 1;
    while (i >= 0 &&
           (argument.sizes[i] == 1 || argument.strides[i] != expected))
      --i;
    if (i < 0)
      return false;
    expected *= argument.sizes[i];
  }
  return true;
}

std::array<int64_t, kMaxRank> specialiseStrides(const Argument &argument) {
  std::array<int64_t, kMaxRank> strides{};
  int64_t bytes = byteSize(argument.dtype);
  bool empty = isEmpty(argument);
  bool dense = empty || isDense(argument);
  for (int i = 0; i < argument.rank; ++i) {
    if (empty || argument.sizes[i] == 1 || argument.strides[i] == bytes)
      strides[i] = 1;
    else
      strides[i] = dense ? argument.strides[i] / bytes : kDynamic;
  }
  return strides;
}

} // namespace fractile::runtime
