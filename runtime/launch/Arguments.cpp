//===- Arguments.cpp - What a kernel expects of its arguments -------------===//

#include "runtime/launch/Arguments.h"

#include <algorithm>
#include <bit>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <span>

namespace fractile::runtime {

bool Result::isRowMajor() const {
  return std::ranges::is_sorted(order) &&
         std::ranges::count(blocks, 1) == std::ssize(blocks);
}

std::vector<int64_t>
Result::storageShape(const std::vector<int64_t> &sizes) const {
  std::vector<int64_t> shape;
  shape.reserve(2 * order.size());
  for (int64_t axis : order)
    shape.push_back((sizes[axis] + blocks[axis] - 1) / blocks[axis]);
  std::ranges::copy_if(blocks, std::back_inserter(shape),
                       [](int64_t block) { return block > 1; });
  return shape;
}

static bool isEmpty(const Argument &argument) {
  std::span sizes(argument.sizes.data(), argument.rank);
  return std::ranges::find(sizes, 0) != sizes.end();
}

static std::string describeShapes(const Parameter &parameter,
                                  const Argument &argument) {
  std::vector<std::string> expected;
  expected.reserve(parameter.axes.size());
  for (const Axis &axis : parameter.axes)
    expected.push_back(axis.size == kDynamic ? "?" : std::to_string(axis.size));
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
    if (axis.size == kDynamic ? argument.sizes[i] >= kSizeLimit
                              : axis.size != argument.sizes[i])
      return describeShapes(parameter, argument);
    int64_t bytes = byteSize(argument.dtype);
    if (axis.stride != kDynamic && argument.strides[i] != axis.stride * bytes &&
        argument.sizes[i] > axis.block && !isEmpty(argument))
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

void specialise(const Argument &argument, std::span<Axis> axes) {
  int64_t bytes = byteSize(argument.dtype);
  // Every call comes here, and a division is slow.
  int shift = std::countr_zero(static_cast<uint64_t>(bytes));
  bool empty = isEmpty(argument);
  bool dense = empty || isDense(argument);
  for (int i = 0; i < argument.rank; ++i) {
    bool isUnit =
        empty || argument.sizes[i] == 1 || argument.strides[i] == bytes;
    axes[i] = {argument.sizes[i], isUnit  ? 1
                                  : dense ? argument.strides[i] >> shift
                                          : kDynamic};
  }
}

static bool isRowMajor(const Argument &argument) {
  int64_t expected = byteSize(argument.dtype);
  for (int i = argument.rank; i-- > 0; expected *= argument.sizes[i])
    if (argument.sizes[i] != 1 && argument.strides[i] != expected)
      return isEmpty(argument);
  return true;
}

void generaliseStrides(const Argument &argument, std::span<Axis> axes) {
  if (std::ranges::any_of(axes,
                          [](const Axis &axis) { return axis.block > 1; })) {
    for (Axis &axis : axes)
      if (axis.stride != axis.block * axis.inner)
        axis.stride = kDynamic;
    return;
  }
  // A size of 0 or 1 must give the same strides as any other.
  bool rowMajor = isRowMajor(argument);
  int64_t dense = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    Axis &axis = axes[i];
    bool isUnit = argument.strides[i] == byteSize(argument.dtype);
    axis.stride = axis.size == 1 ? 1 : rowMajor ? dense : isUnit ? 1 : kDynamic;
    bool isKnown = rowMajor && dense != kDynamic && axis.size != kDynamic;
    dense = isKnown ? dense * std::max<int64_t>(axis.size, 1) : kDynamic;
  }
}

} // namespace fractile::runtime
