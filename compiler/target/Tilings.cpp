//===- Tilings.cpp - Tilings as plain data --------------------------------===//

#include "compiler/target/Tilings.h"

#include "llvm/ADT/StringExtras.h"

namespace fractile {

std::optional<std::string>
TilingField::findMisfit(const Setting &setting) const {
  if (kind == Flag)
    return std::holds_alternative<bool>(setting)
               ? std::nullopt
               : std::optional<std::string>("True or False");
  if (kind == Word) {
    const auto *word = std::get_if<std::string>(&setting);
    if (word != nullptr && llvm::is_contained(llvm::split(words, ", "), *word))
      return std::nullopt;
    return "one of " + std::string(words);
  }
  if (kind == Shape) {
    const auto *sizes = std::get_if<std::vector<int64_t>>(&setting);
    if (sizes != nullptr ? llvm::all_of(*sizes,
                                        [](int64_t size) {
                                          return size >= 1 && size <= INT32_MAX;
                                        })
                         : setting == Setting(int64_t{0}))
      return std::nullopt;
    return "a list of sizes from 1 to 2^31 - 1, or 0";
  }
  int64_t least = kind == Size ? 1 : 0;
  const auto *size = std::get_if<int64_t>(&setting);
  if (size != nullptr && *size >= least && *size <= INT32_MAX)
    return std::nullopt;
  return "an integer from " + std::to_string(least) + " to 2^31 - 1";
}

std::vector<int64_t> sizesUpTo(int64_t size, int64_t least, int64_t most) {
  std::vector<int64_t> sizes;
  for (int64_t each = least; each < size && each <= most; each *= 2)
    sizes.push_back(each);
  if (size <= most)
    sizes.push_back(size);
  return sizes;
}

} // namespace fractile
