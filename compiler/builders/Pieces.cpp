//===- Pieces.cpp - The plain pieces of an unfolded tile ------------------===//

#include "compiler/builders/Pieces.h"

#include "compiler/analysis/Bounds.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// How many times longer a stretch counts if vectors can run along it.
constexpr int64_t kRunBonus = 8;

static std::optional<Stretch>
stretchOf(const IndexMap &map, const IndexMap::Axis &axis, size_t digit) {
  constexpr int64_t plenty = 1 << 20;
  std::optional<int64_t> weight = axis.weightOf(digit);
  if (!weight || axis.step != 1)
    return std::nullopt;
  auto bound = [&](const LinearForm &size) {
    return std::clamp<int64_t>(upperBound(size).value_or(plenty), 1, plenty);
  };
  Access along = map.seenBy(axis.digits[digit]);
  int64_t pitch = along.pitchAlong(0) / along.elementBytes();
  int64_t length = std::min(bound(axis.digits[digit].count),
                            llvm::divideCeilSigned(bound(axis.size), *weight));
  // Most such pieces would be empty.
  if (*weight > std::max<int64_t>(bound(axis.size) / 2, 1))
    return std::nullopt;
  return Stretch{digit, length, *weight, pitch <= 2 ? pitch : 0};
}

SmallVector<Stretch, 4> chooseStretches(const IndexMap &map) {
  SmallVector<std::pair<size_t, Stretch>> options;
  for (auto [number, axis] : llvm::enumerate(map.axes))
    for (size_t digit : llvm::seq(axis.digits.size()))
      if (std::optional<Stretch> stretch = stretchOf(map, axis, digit))
        options.emplace_back(number, *stretch);
  auto merit = [](const Stretch &stretch) {
    bool isRun = stretch.pitch != 0 && stretch.weight == 1;
    return stretch.length * (isRun ? kRunBonus : 1);
  };
  std::ranges::sort(options, {}, [&](const auto &option) {
    return std::tuple(-merit(option.second), option.first, option.second.digit);
  });

  SmallVector<Stretch, 4> stretches(map.axes.size());
  llvm::SmallDenseSet<int> taken;
  for (const auto &[number, stretch] : options) {
    Walk walk = map.axes[number].digits[stretch.digit.value_or(0)].walk;
    if (!stretches[number].digit &&
        (!walk.moves() || taken.insert(walk.axis).second))
      stretches[number] = stretch;
  }
  return stretches;
}

} // namespace fractile
