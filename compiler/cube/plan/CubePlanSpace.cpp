//===- CubePlanSpace.cpp - The plans of a matmul that the tuner may try ---===//

#include "compiler/cube/plan/CubePlanner.h"

namespace fractile {

/// The height of a tile follows from its width and from its size in L1.
static void offerImageTiles(TilingSpace &space, const CubeProblem &problem,
                            const ImageShape &shape) {
  constexpr int64_t narrowest = 8;
  std::vector<int64_t> widths{0};
  for (int64_t parts : {2, 4})
    if (int64_t width = llvm::divideCeilSigned(shape.plane[1].pixels, parts);
        shape.takesAnyTile && shape.hasStaticWidth && width >= narrowest)
      widths.push_back(width);
  space.options.emplace_back(kPixelFields[1], toSettings(widths));
  space.options.emplace_back(kPixelFields[0], toSettings({0}));
  if (!problem.isGradient())
    return;
  space.options.emplace_back(kImagesField, toSettings({1, 2, 4}));
  for (size_t side : {0, 1})
    space.options.emplace_back(kTapFields[side],
                               toSettings({1, shape.plane[side].taps}));
}

/// Narrow tiles and several images multiply the space, so they are tried only
/// with pixels that L0 takes at once.
static bool isWorthTrying(const CubePlan &plan, const CubeProblem &problem,
                          const Fields &fields) {
  if (!plan.image || !problem.image)
    return true;
  auto [l0, l1] = plan.tiling.axes[problem.image->pixelAxis];
  bool isNarrow =
      fields.get<int64_t>(kPixelFields[1], 0) > 0 &&
      plan.image->pixels[1] < std::min(problem.image->plane[1].pixels, l1);
  return !plan.findImageOverflow(problem) &&
         (isNarrow ? 1 : 0) + (plan.image->images > 1 ? 1 : 0) <=
             (l0 == l1 ? 1 : 0);
}

TilingSpace spaceOfMatmul(const CubeProblem &problem, const CubePlan &chosen) {
  const Chip &chip = *problem.chip;
  // The bias table holds one row of a tile's sums.
  constexpr int64_t widest = 256;
  TilingSpace space;
  for (auto [axis, own] : llvm::enumerate(chosen.tiling.axes)) {
    int64_t fractal = chosen.tiling.fractalAlong(axis);
    auto size =
        static_cast<int64_t>(llvm::alignTo(problem.sizes[axis], fractal));
    // Tiles far smaller than the matrix only add instructions.
    int64_t least = size > 256 ? 64 : size > 64 ? 32 : fractal;
    auto offer = [&](const char *name, int64_t most, int64_t now) {
      std::vector<int64_t> sizes = sizesUpTo(size, least, most);
      // The cube cores of some chips are a multiple of three.
      for (int64_t between : {96, 192})
        if (axis != 1 && between < size)
          sizes.push_back(between);
      sizes.push_back(now);
      space.options.emplace_back(name, toSettings(sizes));
    };
    offer(kSizeFields[axis][0], widest, own.l0);
    offer(kSizeFields[axis][1], axis == 1 ? 4 * widest : 2 * widest, own.l1);
  }
  if (problem.image)
    offerImageTiles(space, problem, *problem.image);
  space.options.emplace_back(
      "split_k",
      toSettings({1, 2, 3, 4, 6, 8, 12, chip.cubeCores, chosen.splits}));
  for (const char *flag : {kBypassFields[0], kBypassFields[1], "double_buffer"})
    space.options.push_back({flag, {true, false}});
  space.chosen = {chosen.toFields(problem), estimateCycles(problem, chosen)};
  space.resolve =
      [=](const Fields &fields) -> std::optional<TilingSpace::Point> {
    CubePlan plan{chosen.tiling};
    for (auto [axis, sizes] : llvm::enumerate(plan.tiling.axes))
      sizes.l0 = sizes.l1 = plan.tiling.fractalAlong(axis);
    plan.forceSizes(problem, fields);
    if (plan.tiling.findFlaw() || plan.tiling.findOverflow(*problem.chip))
      return std::nullopt;
    plan.settle(problem, fields);
    auto isRagged = [&](size_t axis) {
      auto [l0, l1] = plan.tiling.axes[axis];
      return l1 % l0 != 0 && l1 < problem.sizes[axis];
    };
    if (isRagged(0) || isRagged(1) || isRagged(2) ||
        !isWorthTrying(plan, problem, fields) ||
        plan.bytesInL1(problem) > problem.l1Bytes ||
        plan.splits > splitsThatFit(problem, plan))
      return std::nullopt;
    return TilingSpace::Point{plan.toFields(problem),
                              estimateCycles(problem, plan)};
  };
  return space;
}

} // namespace fractile
