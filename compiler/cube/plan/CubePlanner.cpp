//===- CubePlanner.cpp - Chooses how to run one matmul on the cube --------===//

#include "compiler/cube/plan/CubePlanner.h"

#include "runtime/cube/timing/Costs.h"

using llvm::divideCeilSigned;

namespace fractile {

using Memory = runtime::cube::Space;

/// The rows and columns of pixels in a tile that may have `room` of them.
static std::array<int64_t, 2> pixelsFor(const ImageShape &shape,
                                        const Fields &fields, int64_t room) {
  // No buffer holds a longer side.
  constexpr int64_t longest = 1 << 14;
  auto asked = [&](size_t side) {
    return std::min({fields.get<int64_t>(kPixelFields[side], 0),
                     shape.plane[side].pixels, longest});
  };
  int64_t columns =
      asked(1) > 0
          ? asked(1)
          : std::min(shape.plane[1].pixels,
                     asked(0) > 0 && shape.hasStaticWidth
                         ? longest
                         : std::max<int64_t>(
                               room / std::max<int64_t>(asked(0), 1), 1));
  bool isWholeRows = shape.hasStaticWidth && columns == shape.plane[1].pixels;
  if (!isWholeRows && !shape.takesAnyTile)
    return {1, columns};
  int64_t rows = asked(0) > 0                  ? asked(0)
                 : isWholeRows || asked(1) > 0 ? room / columns
                                               : 1;
  return {std::clamp<int64_t>(rows, 1, shape.plane[0].pixels), columns};
}

void CubePlan::forceSizes(const CubeProblem &problem, const Fields &fields) {
  for (auto [sizes, names] : llvm::zip_equal(tiling.axes, kSizeFields)) {
    auto l0 = fields.get<int64_t>(names[0]);
    auto l1 = fields.get<int64_t>(names[1]);
    sizes = {l0.value_or(std::min(sizes.l0, l1.value_or(sizes.l0))),
             l1.value_or(std::max(sizes.l1, l0.value_or(0)))};
  }
  if (!problem.image)
    return;
  unsigned axis = problem.image->pixelAxis;
  int64_t &l1 = tiling.axes[axis].l1;
  auto [rows, columns] = pixelsFor(*problem.image, fields, l1);
  if (rows * columns > l1)
    l1 = static_cast<int64_t>(
        llvm::alignTo(rows * columns, tiling.fractalAlong(axis)));
}

int64_t CubePlan::bytesInL1(const CubeProblem &problem) const {
  const auto &[m, k, n] = tiling.axes;
  int64_t left = problem.image && image
                     ? image->images *
                           tiling.bytesInL1(positionsOf(*problem.image, *image),
                                            (problem.isGradient() ? m : k).l1)
                     : tiling.bytesInL1(m.l1, k.l1);
  return (problem.isResident ? 0 : left) + tiling.bytesInL1(k.l1, n.l1);
}

std::optional<CubeTiling::Overflow>
CubePlan::findImageOverflow(const CubeProblem &problem) const {
  if (!image)
    return std::nullopt;
  if (int64_t bytes = bytesInL1(problem); bytes > problem.l1Bytes)
    return {{cube::Space::L1, bytes,
             "a rectangle of the image and a tile of the other operand"}};
  int64_t sums = image->tapCount() * tiling.axes[0].l1 * tiling.axes[2].l1 * 4;
  if (problem.isGradient() && sums > problem.chip->bytes[Memory::L0C])
    return {{cube::Space::L0C, sums,
             "the sums of " + std::to_string(image->tapCount()) + " taps"}};
  return std::nullopt;
}

/// All the taps of a convolution share a rectangle, if that fits. Those of a
/// gradient need sums of their own.
static void settleImage(CubePlan &plan, const CubeProblem &problem,
                        const ImageShape &shape, const Fields &fields) {
  int64_t room = plan.tiling.axes[shape.pixelAxis].l1;
  ImageTile tile = plan.image.value_or(ImageTile());
  tile.pixels = pixelsFor(shape, fields, room);
  tile.pixels[1] = std::min(tile.pixels[1], room);
  tile.pixels[0] = std::min(tile.pixels[0], room / tile.pixels[1]);
  if (!problem.isGradient())
    tile.taps = {shape.plane[0].taps, shape.plane[1].taps};
  plan.image = tile;
  if (plan.findImageOverflow(problem))
    tile.taps = {1, 1};
  auto force = [&](int64_t &own, const char *name, int64_t most) {
    if (auto asked = fields.get<int64_t>(name, 0); asked > 0)
      own = std::min({asked, most, int64_t{1} << 10});
  };
  force(tile.images, kImagesField, shape.images);
  for (size_t side : {0, 1})
    force(tile.taps[side], kTapFields[side], shape.plane[side].taps);
  plan.image = tile;
}

bool CubePlan::settle(const CubeProblem &problem, const Fields &fields) {
  auto &[m, k, n] = tiling.axes;
  const Chip &chip = *problem.chip;
  int64_t steps = divideCeilSigned(problem.sizes[1], k.l1);
  bool shrinks =
      (steps > 1 || problem.image) && m.l1 * n.l1 * 4 > chip.bytes[Memory::L0C];
  if (shrinks) {
    m.l1 = m.l0;
    n.l1 = n.l0;
  }
  if (problem.image)
    settleImage(*this, problem, *problem.image, fields);
  if (problem.image)
    steps = std::min(steps, chip.cubeCores) *
            (problem.isGradient() ? problem.runs[1] : 1);
  splits = std::clamp<int64_t>(
      fields.get("split_k", splits), 1,
      problem.isInTask ? 1 : std::min(steps, chip.cubeCores));
  splits = divideCeilSigned(steps, divideCeilSigned(steps, splits));

  // L1 adds nothing for an operand whose tile is loaded into L0 whole and once.
  // Each tile of a filter is used once if L1 holds one tile of M.
  bool isUsedOnce =
      m.l0 == m.l1 && (problem.image || (k.l0 == k.l1 && n.l0 == n.l1));
  for (size_t side : {0, 1})
    bypasses[side] =
        problem.canBypass[side] && fields.get(kBypassFields[side], isUsedOnce);
  doubleBuffers = fields.get("double_buffer", doubleBuffers);
  return shrinks;
}

cube::PlanAttr CubePlan::toAttr(mlir::MLIRContext *context) const {
  auto [m, k, n] = tiling.axes;
  llvm::SmallVector<int64_t> sizes;
  if (image)
    sizes = {image->images, image->pixels[0], image->pixels[1], image->taps[0],
             image->taps[1]};
  return cube::PlanAttr::get(context, {m.l0, m.l1}, {k.l0, k.l1}, {n.l0, n.l1},
                             splits, bypasses[0], bypasses[1], doubleBuffers,
                             sizes);
}

Fields CubePlan::toFields(const CubeProblem &problem) const {
  Fields fields{{"split_k", splits},
                {kBypassFields[0], bypasses[0]},
                {kBypassFields[1], bypasses[1]},
                {"double_buffer", doubleBuffers}};
  for (auto [sizes, names] : llvm::zip_equal(tiling.axes, kSizeFields))
    fields.insert({{names[0], sizes.l0}, {names[1], sizes.l1}});
  if (image)
    fields.insert({{kPixelFields[0], image->pixels[0]},
                   {kPixelFields[1], image->pixels[1]}});
  if (image && problem.isGradient())
    fields.insert({{kImagesField, image->images},
                   {kTapFields[0], image->taps[0]},
                   {kTapFields[1], image->taps[1]}});
  return fields;
}

/// The items that the runs of M make.
static int64_t rowRunsOf(const CubeProblem &problem, const CubePlan &plan) {
  return divideCeilSigned(problem.runs[0], plan.image && problem.isGradient()
                                               ? plan.image->tapCount()
                                               : 1);
}

int64_t splitsThatFit(const CubeProblem &problem, const CubePlan &plan) {
  const CubeTiling &tiling = plan.tiling;
  return std::max<int64_t>(
      problem.chip->cubeCores / rowRunsOf(problem, plan) /
          divideCeilSigned(problem.sizes[0], tiling.axes[0].l1) /
          divideCeilSigned(problem.sizes[2], tiling.axes[2].l1),
      1);
}

double estimateCycles(const CubeProblem &problem, const CubePlan &plan) {

  constexpr double transfer = 300;
  constexpr double instruction = 25;
  const Chip &chip = *problem.chip;
  auto real = [](int64_t count) { return static_cast<double>(count); };
  // The sizes of the tiles, and how many of those in L1 and L0 there are.
  std::array<double, 3> l0{}, l1{}, outer{}, inner{};
  for (auto [axis, sizes] : llvm::enumerate(plan.tiling.axes)) {
    double size = real(std::min<int64_t>(problem.sizes[axis], 1 << 20));
    l1[axis] = std::min(real(sizes.l1), size);
    outer[axis] = std::ceil(size / l1[axis]);
    if (problem.image && plan.image && axis == problem.image->pixelAxis) {
      auto [rows, columns] = plan.image->pixels;
      double width = std::min(real(problem.image->plane[1].pixels), size);
      l1[axis] = real(rows * columns);
      outer[axis] = std::ceil(width / real(columns)) *
                    std::ceil(size / width / real(rows));
    }
    inner[axis] = std::ceil(l1[axis] / real(sizes.l0));
    l0[axis] = l1[axis] / inner[axis];
  }
  double bytes = real(plan.tiling.elementBytes);
  auto overlap = [&](double a, double b, Memory space, double need) {
    return plan.doubleBuffers && 2 * need <= real(chip.bytes[space])
               ? std::max(a, b)
               : a + b;
  };
  double feed = l0[1] * bytes *
                    (l0[0] / chip.rates[Memory::L1][Memory::L0A] +
                     l0[2] / chip.rates[Memory::L1][Memory::L0B]) +
                2 * instruction;
  double multiply = std::ceil(l0[0] / 16) * std::ceil(l0[2] / 16) *
                        std::ceil(l0[1] * bytes / 32) +
                    instruction;
  double compute = inner[0] * inner[1] * inner[2] *
                   overlap(feed, multiply, Memory::L0A,
                           std::max(l0[0], l0[2]) * l0[1] * bytes);
  double held = (l1[0] + l1[2]) * l1[1] * bytes;
  auto loadOf = [&](size_t side, double elements) {
    return std::max(
        problem.isStrided[side] ? elements
                                : elements * bytes / chip.convertingRate,
        problem.isInFractals[side] ? transfer / 2
                                   : runtime::cube::kConvertingFloor);
  };
  // The taps of an image share its load.
  double taps = plan.image ? real(plan.image->tapCount()) : 1;
  double left = problem.image && plan.image
                    ? real(positionsOf(*problem.image, *plan.image)) *
                          l1[1 - problem.image->pixelAxis]
                    : l1[0] * l1[1];
  double load = (problem.isResident ? 0 : loadOf(0, left)) /
                    (problem.isGradient() ? 1 : taps) +
                loadOf(1, l1[1] * l1[2]);
  double sets = problem.isGradient() ? taps : 1;
  compute *= sets;
  double steps =
      std::ceil(outer[1] * real(problem.runs[1]) / real(plan.splits));
  double sums = sets * l1[0] * l1[2] * 4;
  double store =
      sums / (problem.isStrided[2] && plan.splits == 1 ? 4 : chip.drainRate()) +
      transfer;
  // With one step of K, each L0 tile leaves while the next is multiplied.
  if (steps == 1 && !problem.image)
    sums = l0[0] * l0[2] * 4;
  double product = steps * overlap(load, compute, Memory::L1, held);
  double rounds = std::ceil(outer[0] * outer[2] * real(plan.splits) *
                            real(rowRunsOf(problem, plan)) *
                            real(problem.isInTask ? 1 : problem.repeats) /
                            real(problem.isInTask ? 1 : chip.cubeCores));
  return kEstimatedPhaseCycles * (plan.splits > 1 ? 3 : 1) +
         std::min(load, compute) + product + store +
         (rounds - 1) * overlap(product, store, Memory::L0C, sums);
}

static CubePlan refine(const CubeProblem &problem, CubePlan usual,
                       bool maySplit) {
  auto near = [&](unsigned axis) {
    llvm::SmallVector<int64_t> sizes{usual.tiling.axes[axis].l0};
    for (int64_t size : {64, 96, 128, 192, 256})
      if (size < problem.sizes[axis])
        sizes.push_back(size);
    return sizes;
  };
  CubePlan best = usual;
  usual.settle(problem, {});
  double cycles = 0.95 * estimateCycles(problem, usual);
  auto consider = [&](CubePlan plan) {
    if (plan.tiling.findOverflow(*problem.chip))
      return;
    plan.settle(problem, {});
    if (problem.image && 2 * plan.bytesInL1(problem) > problem.l1Bytes)
      return;
    if (double own = estimateCycles(problem, plan); own < cycles) {
      cycles = own;
      best = plan;
    }
  };
  auto [shallowest, deepest] = usual.tiling.axes[1];
  llvm::SmallVector<std::array<int64_t, 2>> tapsToTry{{1, 1}};
  if (problem.image && problem.isGradient())
    for (int64_t rows : {int64_t{1}, problem.image->plane[0].taps})
      tapsToTry.push_back({rows, problem.image->plane[1].taps});
  for (int64_t m : near(0))
    for (int64_t n : near(2))
      for (int64_t k = deepest; k >= shallowest; k /= 2) {
        CubePlan plan{usual.tiling};
        plan.tiling.axes = {{{m, m}, {shallowest, k}, {n, n}}};
        if (plan.tiling.findFlaw())
          break;
        for (std::array<int64_t, 2> taps : tapsToTry) {
          if (problem.image)
            plan.image = ImageTile{.taps = taps};
          plan.splits = 1;
          consider(plan);
          plan.splits = splitsThatFit(problem, plan);
          if (maySplit)
            consider(plan);
        }
      }
  // With one step of K, L1 can hold many tiles of L0, which spares small
  // transfers.
  for (int64_t m : {128, 256, 512})
    for (int64_t n : {128, 256, 512})
      if (problem.sizes[1] <= deepest && !problem.image &&
          m < 2 * problem.sizes[0] && n < 2 * problem.sizes[2]) {
        CubePlan plan{usual.tiling};
        plan.tiling.axes = {{{128, m}, {shallowest, deepest}, {128, n}}};
        consider(plan);
      }
  return best;
}

/// Takes fewer channels at a time, so that L1 has two slots for a rectangle
/// which all taps share.
static void fitRectangle(const CubeProblem &problem, CubePlan &plan) {
  auto &[l0, l1] = plan.tiling.axes[1];
  auto bytes = [&] {
    CubePlan shared = plan;
    shared.settle(problem, {});
    if (shared.image && !problem.isGradient())
      shared.image->taps = {problem.image->plane[0].taps,
                            problem.image->plane[1].taps};
    return shared.bytesInL1(problem);
  };
  while (l1 >= 2 * l0 && 2 * bytes() > problem.l1Bytes)
    l1 = l1 / l0 / 2 * l0;
}

CubePlan choosePlan(const CubeProblem &problem, int64_t elementBytes,
                    Freedom freedom) {
  const Chip &chip = *problem.chip;
  CubePlan plan{problem.isInTask
                    ? CubeTiling::chooseForOneCore(chip, problem.sizes,
                                                   elementBytes,
                                                   problem.image.has_value())
                    : CubeTiling::choose(chip, problem.sizes,
                                         problem.repeats * problem.runs[0],
                                         elementBytes)};
  // Beside tiles that stay, L1 has no room for many tiles of L0.
  if (problem.l1Bytes < chip.bytes[Memory::L1])
    plan.tiling.axes[2].l1 = plan.tiling.axes[2].l0;
  if (problem.image || problem.l1Bytes < chip.bytes[Memory::L1])
    fitRectangle(problem, plan);
  return freedom == Freedom::None
             ? plan
             : refine(problem, plan, freedom == Freedom::TilesAndSplits);
}

} // namespace fractile
