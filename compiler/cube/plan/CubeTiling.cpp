//===- CubeTiling.cpp - Which tilings a chip can hold ---------------------===//

#include "compiler/cube/plan/CubeTiling.h"

#include "runtime/cube/isa/Instructions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::divideCeilSigned;
using llvm::formatv;

namespace fractile {

using cube::Space;
using runtime::cube::kBlockBytes;
using runtime::cube::kFractalRows;

constexpr std::array kAxisNames{"m", "k", "n"};

static int64_t roundUp(int64_t size, int64_t unit) {
  return divideCeilSigned(size, unit) * unit;
}

static int64_t bytesOf(int64_t rows, int64_t columns, int64_t width) {
  return static_cast<int64_t>(std::min<uint64_t>(
      llvm::SaturatingMultiply<uint64_t>(
          llvm::SaturatingMultiply<uint64_t>(rows, columns), width),
      INT64_MAX / 2));
}

CubeTiling CubeTiling::of(tile::MatmulOp planned) {
  cube::PlanAttr plan = cube::planOf(planned);
  auto sizes = [](llvm::ArrayRef<int64_t> both) {
    return Sizes{both[0], both[1]};
  };
  return {{sizes(plan.getM()), sizes(plan.getK()), sizes(plan.getN())},
          typeInL0(planned, planned.getLhs()).getIntOrFloatBitWidth() / 8};
}

int64_t CubeTiling::bytesInL1(int64_t rows, int64_t columns) const {
  int64_t side =
      runtime::cube::fractalOf(runtime::cube::Space::L1, elementBytes)[0];
  return bytesOf(roundUp(rows, side), roundUp(columns, side), elementBytes);
}

CubeTiling CubeTiling::choose(const Chip &chip, std::array<int64_t, 3> sizes,
                              int64_t repeats, int64_t elementBytes) {
  // The largest output tile that leaves two slots in L0A, L0B and L1 reloads
  // the least. K's steps are the same bytes for every dtype.
  auto capped = [&](unsigned axis, int64_t most) {
    int64_t unit =
        std::max(kFractalRows, axis == 1 ? kBlockBytes / elementBytes : 0);
    return std::min(most, roundUp(std::max<int64_t>(sizes[axis], 1), unit));
  };
  int64_t m = capped(0, 128);
  int64_t n = capped(2, 256);
  auto tiles = [&](int64_t height, int64_t width) {
    return static_cast<double>(repeats) *
           static_cast<double>(divideCeilSigned(sizes[0], height)) *
           static_cast<double>(divideCeilSigned(sizes[2], width));
  };
  // Smaller tiles pay as long as each still gets a core of its own.
  while (std::max(m, n) > 64) {
    int64_t height = m > n ? roundUp(m / 2, kFractalRows) : m;
    int64_t width = m > n ? n : roundUp(n / 2, kFractalRows);
    if (tiles(height, width) > static_cast<double>(chip.cubeCores))
      break;
    m = height;
    n = width;
  }
  // A transfer from GM has a high fixed cost, so narrow tiles go deeper.
  auto deepest = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      chip.bytes[toRuntime(Space::L1)] / 2 / ((m + n) * elementBytes)));
  return {
      {{{m, m}, {capped(1, 128 / elementBytes), capped(1, deepest)}, {n, n}}},
      elementBytes};
}

CubeTiling CubeTiling::chooseForOneCore(const Chip &chip,
                                        std::array<int64_t, 3> sizes,
                                        int64_t elementBytes, bool isImage) {
  CubeTiling tiling = choose(chip, sizes, chip.cubeCores, elementBytes);
  auto &[m, k, n] = tiling.axes;
  auto fits = [&](int64_t depth, int64_t width) {
    return (m.l1 + width) * depth * elementBytes <=
           chip.bytes[toRuntime(Space::L1)] * 3 / 8;
  };
  while (!fits(k.l1, n.l1))
    k.l1 = static_cast<int64_t>(llvm::bit_floor<uint64_t>(k.l1 - 1));
  if (sizes[1] > k.l1 || isImage)
    return tiling;
  // With one step of K, tiles leave L0C one by one. Two of them should fit, and
  // L1 may hold many.
  n.l0 = std::min(n.l0, std::max<int64_t>(chip.bytes[toRuntime(Space::L0C)] /
                                              8 / m.l0 / 128 * 128,
                                          128));
  while (n.l1 < sizes[2] && fits(k.l1, 2 * n.l1))
    n.l1 *= 2;
  return tiling;
}

int64_t CubeTiling::fractalAlong(unsigned axis) const {
  return axis == 1 ? kBlockBytes / elementBytes : kFractalRows;
}

std::optional<std::string> CubeTiling::findFlaw() const {
  for (auto [axis, sizes] : llvm::enumerate(axes)) {
    auto [l0, l1] = sizes;
    int64_t fractal = fractalAlong(axis);
    if (l0 % fractal != 0 || l1 % fractal != 0)
      return formatv("the cube tile {0} = [{1}, {2}] must be multiples of the "
                     "fractal, which is {3} along {0} for this dtype",
                     kAxisNames[axis], l0, l1, fractal)
          .str();
    if (l0 > l1)
      return formatv(
                 "the cube tile {0} = [{1}, {2}] is larger in L0 than in L1; "
                 "the order is [L0 size, L1 size]",
                 kAxisNames[axis], l0, l1)
          .str();
  }
  return std::nullopt;
}

std::optional<CubeTiling::Overflow>
CubeTiling::findOverflow(const Chip &chip) const {
  auto [m, k, n] = axes;
  auto tile = [&](Space space, int64_t rows, int64_t columns, int64_t width) {
    return Overflow{
        space, bytesOf(rows, columns, width),
        formatv("a {0} x {1} tile of {2}-byte elements", rows, columns, width)};
  };
  for (const Overflow &need :
       {tile(Space::L0A, m.l0, k.l0, elementBytes),
        tile(Space::L0B, k.l0, n.l0, elementBytes),
        tile(Space::L0C, m.l0, n.l0, 4),
        Overflow{
            Space::L1, bytesInL1(m.l1, k.l1) + bytesInL1(k.l1, n.l1),
            formatv("tiles of {0} x {1} and {1} x {2}", m.l1, k.l1, n.l1)}})
    if (need.bytes > chip.bytes[toRuntime(need.space)])
      return need;
  return std::nullopt;
}

CubeTiling CubeTiling::shrunkToFit(const Chip &chip) const {
  // No larger size fits any buffer.
  constexpr int64_t largest = 1 << 14;
  auto limit = [](Sizes &sizes, int64_t most) {
    sizes = {std::min(sizes.l0, most), std::min(sizes.l1, most)};
  };
  for (unsigned axis : {0, 1, 2}) {
    CubeTiling smaller = *this;
    for (int64_t most = largest; most > 0; most -= kFractalRows) {
      limit(smaller.axes[axis], most);
      if (!smaller.findFlaw() && !smaller.findOverflow(chip))
        return smaller;
    }
  }
  return choose(chip, {largest, largest, largest}, 1, elementBytes);
}

std::string CubeTiling::describeChanges(const CubeTiling &other) const {
  llvm::SmallVector<std::string> parts;
  for (auto [name, own, old] : llvm::zip_equal(kAxisNames, axes, other.axes))
    if (own.l0 != old.l0 || own.l1 != old.l1)
      parts.push_back(formatv("{0} = [{1}, {2}]", name, own.l0, own.l1));
  return llvm::join(parts, ", ");
}

} // namespace fractile
