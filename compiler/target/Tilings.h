//===- Tilings.h - Tilings as plain data ----------------------------------===//

#ifndef FRACTILE_COMPILER_TARGET_TILINGS_H
#define FRACTILE_COMPILER_TARGET_TILINGS_H

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace fractile {

using Setting = std::variant<bool, int64_t, std::string, std::vector<int64_t>>;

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

/// A field that a target's tilings may have. Tuning records hold the names, so
/// none is ever dropped or given a new meaning.
struct TilingField {
  /// A `Shape` is a size for each of some axes, or else 0.
  enum Kind : uint8_t { Flag, Size, SizeOrZero, Word, Shape };

  std::string_view name;
  Kind kind;
  /// The words that it takes, with ", " between them.
  std::string_view words = {};

  /// Whether it is for the whole kernel, and cannot be given for one matmul.
  bool isShared() const {
    return name.starts_with("vec_") || name.starts_with("block_") ||
           name == "stages";
  }

  /// What it takes, in words, if it does not take `setting`.
  std::optional<std::string> findMisfit(const Setting &setting) const;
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

/// The powers of two from `least` that are below `size`, and then `size`; none
/// above `most`.
std::vector<int64_t> sizesUpTo(int64_t size, int64_t least, int64_t most);

inline std::vector<Setting> toSettings(const std::vector<int64_t> &sizes) {
  return {sizes.begin(), sizes.end()};
}

} // namespace fractile

#endif // FRACTILE_COMPILER_TARGET_TILINGS_H
