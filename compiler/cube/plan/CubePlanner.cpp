//===- CubePlanner.cpp - Chooses how to run one matmul on the cube --------===//

#include "compiler/cube/plan/CubePlanner.h"

#include "runtime/cube/timing/Costs.h"

using llvm::divideCeilSigned;

namespace fractile {

using Memory = runtime::cube::Space;

constexpr std::array<std::array<const char *, 2>, 3> kSizeFields{
    {{"m_l0", "m_l1"}, {"k_l0", "k_l1"}, {"n_l0", "n_l1"}}};
constexpr std::array kBypassFields{"lhs_bypass", "rhs_bypass"};

void CubePlan::forceSizes(const Fields &fields) {
  for (auto [sizes, names] : llvm::zip_equal(tiling.axes, kSizeFields)) {
    auto l0 = fields.get<int64_t>(names[0]);
    auto l1 = fields.get<int64_t>(names[1]);
    sizes = {l0.value_or(std::min(sizes.l0, l1.value_or(sizes.l0))),
             l1.value_or(std::max(sizes.l1, l0.value_or(0)))};
  }
}

bool CubePlan::settle(const CubeProblem &problem, const Fields &fields) {
  auto &[m, k, n] = tiling.axes;
  const Chip &chip = *problem.chip;
  int64_t steps = divideCeilSigned(problem.sizes[1], k.l1);
  bool shrinks = (steps > 1 || problem.isImage) &&
                 m.l1 * n.l1 * 4 > chip.bytes[Memory::L0C];
  if (shrinks) {
    m.l1 = m.l0;
    n.l1 = n.l0;
  }
  if (problem.isImage)
    steps = std::min(steps, chip.cubeCores) *
            (problem.splitsRuns ? problem.runs[1] : 1);
  splits = std::clamp<int64_t>(
      fields.get("split_k", splits), 1,
      problem.isInTask ? 1 : std::min(steps, chip.cubeCores));
  splits = divideCeilSigned(steps, divideCeilSigned(steps, splits));

  // L1 adds nothing for an operand whose tile is loaded into L0 whole and once.
  // Each tile of a filter is used once if L1 holds one tile of M.
  bool isUsedOnce =
      m.l0 == m.l1 && (problem.isImage || (k.l0 == k.l1 && n.l0 == n.l1));
  for (size_t side : {0, 1})
    bypasses[side] =
        problem.canBypass[side] && fields.get(kBypassFields[side], isUsedOnce);
  doubleBuffers = fields.get("double_buffer", doubleBuffers);
  return shrinks;
}

cube::PlanAttr CubePlan::toAttr(mlir::MLIRContext *context) const {
  auto [m, k, n] = tiling.axes;
  return cube::PlanAttr::get(context, {m.l0, m.l1}, {k.l0, k.l1}, {n.l0, n.l1},
                             splits, bypasses[0], bypasses[1], doubleBuffers);
}

Fields CubePlan::toFields() const {
  Fields fields{{"split_k", splits},
                {kBypassFields[0], bypasses[0]},
                {kBypassFields[1], bypasses[1]},
                {"double_buffer", doubleBuffers}};
  for (auto [sizes, names] : llvm::zip_equal(tiling.axes, kSizeFields))
    fields.insert({{names[0], sizes.l0}, {names[1], sizes.l1}});
  return fields;
}

int64_t splitsThatFit(const CubeProblem &problem, const CubeTiling &tiling) {
  return std::max<int64_t>(
      problem.chip->cubeCores / problem.runs[0] /
          divideCeilSigned(problem.sizes[0], tiling.axes[0].l1) /
          divideCeilSigned(problem.sizes[2], tiling.axes[2].l1),
      1);
}

double estimateCycles(const CubeProblem &problem, const CubePlan &plan) {
  constexpr double launch = 3000;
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
    return std::max(problem.isStrided[side]
                        ? elements
                        : elements * bytes / chip.convertingRate,
                    problem.canBypass[side] ? transfer / 2
                                            : runtime::cube::kConvertingFloor);
  };
  // The taps of an image share its load.
  double load = loadOf(0, l1[0] * l1[1]) /
                    (problem.splitsRuns ? 1 : real(problem.runs[1])) +
                loadOf(1, l1[1] * l1[2]);
  double steps =
      std::ceil(outer[1] * real(problem.runs[1]) / real(plan.splits));
  double sums = l1[0] * l1[2] * 4;
  double store = sums / (problem.isStrided[2] && plan.splits == 1
                             ? 4
                             : chip.rates[Memory::L0C][Memory::GM]) +
                 transfer;
  // With one step of K, each L0 tile leaves while the next is multiplied.
  if (steps == 1 && !problem.isImage)
    sums = l0[0] * l0[2] * 4;
  double product = steps * overlap(load, compute, Memory::L1, held);
  double rounds = std::ceil(outer[0] * outer[2] * real(plan.splits) *
                            real(problem.runs[0]) * real(problem.repeats) /
                            real(problem.isInTask ? 1 : chip.cubeCores));
  return launch * (plan.splits > 1 ? 3 : 1) + std::min(load, compute) +
         product + store +
         (rounds - 1) * overlap(product, store, Memory::L0C, sums);
}

CubePlan refine(const CubeProblem &problem, CubePlan usual, bool maySplit) {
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
    if (double own = estimateCycles(problem, plan); own < cycles) {
      cycles = own;
      best = plan;
    }
  };
  auto [shallowest, deepest] = usual.tiling.axes[1];
  for (int64_t m : near(0))
    for (int64_t n : near(2))
      for (int64_t k = deepest; k >= shallowest; k /= 2) {
        CubePlan plan{usual.tiling};
        plan.tiling.axes = {{{m, m}, {shallowest, k}, {n, n}}};
        if (plan.tiling.findFlaw())
          break;
        consider(plan);
        plan.splits = splitsThatFit(problem, plan.tiling);
        if (maySplit)
          consider(plan);
      }
  // With one step of K, L1 can hold many tiles of L0, which spares small
  // transfers.
  for (int64_t m : {128, 256, 512})
    for (int64_t n : {128, 256, 512})
      if (problem.sizes[1] <= deepest && !problem.isImage &&
          m < 2 * problem.sizes[0] && n < 2 * problem.sizes[2]) {
        CubePlan plan{usual.tiling};
        plan.tiling.axes = {{{128, m}, {shallowest, deepest}, {128, n}}};
        consider(plan);
      }
  return best;
}

TilingSpace spaceOfMatmul(const CubeProblem &problem, const CubePlan &chosen) {
  const Chip &chip = *problem.chip;
  // The bias table holds one row of a tile's sums.
  int64_t widest = chip.bytes[Memory::BT] / 4;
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
  space.options.emplace_back(
      "split_k",
      toSettings({1, 2, 3, 4, 6, 8, 12, chip.cubeCores, chosen.splits}));
  for (const char *flag : {kBypassFields[0], kBypassFields[1], "double_buffer"})
    space.options.push_back({flag, {true, false}});
  space.chosen = {chosen.toFields(), estimateCycles(problem, chosen)};
  space.resolve =
      [=](const Fields &fields) -> std::optional<TilingSpace::Point> {
    CubePlan plan{chosen.tiling};
    for (auto [axis, sizes] : llvm::enumerate(plan.tiling.axes))
      sizes.l0 = sizes.l1 = plan.tiling.fractalAlong(axis);
    plan.forceSizes(fields);
    if (plan.tiling.findFlaw() || plan.tiling.findOverflow(*problem.chip))
      return std::nullopt;
    plan.settle(problem, fields);
    auto isRagged = [&](size_t axis) {
      auto [l0, l1] = plan.tiling.axes[axis];
      return l1 % l0 != 0 && l1 < problem.sizes[axis];
    };
    if (isRagged(0) || isRagged(1) || isRagged(2) ||
        plan.splits > splitsThatFit(problem, plan.tiling))
      return std::nullopt;
    return TilingSpace::Point{plan.toFields(), estimateCycles(problem, plan)};
  };
  return space;
}

} // namespace fractile
