//===- Tilings.h - Tilings as plain data ----------------------------------===//

#ifndef FRACTILE_COMPILER_SUPPORT_TILINGS_H
#define FRACTILE_COMPILER_SUPPORT_TILINGS_H

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace fractile {

using Setting = std::variant<bool, int64_t, std::string>;

/// The fields of an `ft.Tiling`, or those of one part of a kernel.
class Fields : public std::map<std::string, Setting, std::less<>> {
public:
  using map::map;

  template <typename T>
  std::optional<T> get(std::string_view name) const {
    auto found = find(name);
    const T *value = found == end() ? nullptr : std::get_if<T>(&found->second);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  template <typename T>
  T get(std::string_view name, const T &otherwise) const {
    return get<T>(name).value_or(otherwise);
  }
};

/// The choices for one part of a kernel: a matmul, or all its other statements.
/// Parts do not constrain one another. It refers to no IR.
struct TilingSpace {
  struct Point {
    /// The same for all the requests that give the same code.
    Fields fields;
    /// A rough cost, in cycles.
    double estimate;
  };

  /// What goes before the names of its fields in a whole tiling.
  std::string prefix;
  /// The values worth trying for each field.
  std::vector<std::pair<std::string, std::vector<Setting>>> options;
  Point chosen;
  /// What the planner makes of some fields. Given the first few of `options`,
  /// it gives nothing only if no values for the others would be legal.
  std::function<std::optional<Point>(const Fields &)> resolve;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_SUPPORT_TILINGS_H
