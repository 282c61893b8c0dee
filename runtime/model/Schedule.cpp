//===- Schedule.cpp - A model as calls of kernels -------------------------===//

#include "runtime/model/Schedule.h"

#include <algorithm>

namespace fractile::runtime::model {

/// Gives nothing where the result does not exist.
static std::optional<int64_t> combine(Size::Op op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
  case Size::Add:
    return __builtin_add_overflow(a, b, &result) ? std::nullopt
                                                 : std::optional(result);
  case Size::Multiply:
    return __builtin_mul_overflow(a, b, &result) ? std::nullopt
                                                 : std::optional(result);
  case Size::Divide:
    if (b == 0 || a == std::numeric_limits<int64_t>::min())
      return std::nullopt;
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  case Size::Min:
    return std::min(a, b);
  case Size::Max:
    return std::max(a, b);
  default:
    return (op == Size::Less ? a < b : a == b) ? 1 : 0;
  }
}

std::optional<std::string> evaluateSizes(const Schedule &schedule,
                                         std::span<const Argument> inputs,
                                         std::vector<int64_t> &values) {
  values.clear();
  bool allExist = true;
  for (auto [op, a, b] : schedule.sizes) {
    std::optional<int64_t> value = a;
    if (op == Size::Axis)
      value = inputs[a].sizes[b];
    else if (op == Size::Value)
      std::memcpy(&*value, inputs[a].data, sizeof(int64_t));
    else if (op != Size::Constant)
      value = combine(op, values[a], values[b]);
    allExist &= value.has_value();
    values.push_back(value.value_or(0));
  }
  for (const Check &check : schedule.checks) {
    if (values[check.holds] != 0)
      continue;
    std::string message = check.texts.front();
    for (size_t i = 0; i < check.shown.size(); ++i)
      message += std::to_string(values[check.shown[i]]) + check.texts[i + 1];
    return message;
  }
  if (!allExist)
    return "the sizes of the arguments are out of the model's range";
  return std::nullopt;
}

} // namespace fractile::runtime::model
