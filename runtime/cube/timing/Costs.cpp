//===- Costs.cpp - How long one instruction holds its pipe ----------------===//

#include "runtime/cube/timing/Costs.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace fractile::runtime::cube {

namespace {
struct Sample {
  double bytes;
  double cycles;
};
} // namespace

// Measured on a 910B. They bound every chip's transfers from below.
constexpr std::array<Sample, 4> kFromGm{
    {{kKiB, 173}, {16 * kKiB, 295}, {64 * kKiB, 623}, {128 * kKiB, 945}}};
constexpr std::array<Sample, 4> kL0CToGm{
    {{kKiB, 85}, {16 * kKiB, 139}, {64 * kKiB, 575}, {128 * kKiB, 1147}}};
constexpr std::array<Sample, 3> kUbToGm{
    {{kKiB, 155}, {16 * kKiB, 325}, {64 * kKiB, 1020}}};
constexpr double kConvertingFloor = 800;

constexpr double kIssueCycles = 2;
constexpr double kVectorStartCycles = 35;
constexpr double kRepeatBytes = 256;

static double interpolate(std::span<const Sample> samples, double bytes) {
  auto above = std::ranges::lower_bound(samples, bytes, {}, &Sample::bytes);
  if (above == samples.begin() || above == samples.end())
    return above == samples.begin() ? above->cycles : samples.back().cycles;
  const Sample &below = *std::prev(above);
  return std::lerp(below.cycles, above->cycles,
                   (bytes - below.bytes) / (above->bytes - below.bytes));
}

static double vectorCycles(int64_t bytes, double perRepeat = 1) {
  return kVectorStartCycles +
         perRepeat * std::ceil(static_cast<double>(bytes) / kRepeatBytes);
}

/// Whether one axis is contiguous within blocks, and the other steps from one
/// such row to the next.
static bool holdsFractals(const Window &window) {
  auto holds = [&](const Run &along, const Run &across) {
    int64_t pitch = across.block > 1 ? across.inner : across.stride;
    return along.block > 1 && along.step == 1 &&
           along.inner == window.elementBytes() &&
           pitch % (along.block * along.inner) == 0 && pitch <= along.stride;
  };
  return holds(window.runs[0], window.runs[1]) ||
         holds(window.runs[1], window.runs[0]);
}

double cyclesOf(const Chip &chip, const Copy &copy) {
  Space from = copy.source.space;
  Space to = copy.dest.space;
  int64_t written = bytesOf(whole(copy.dest, copy.rows, copy.columns));
  if (from == to)
    return vectorCycles(std::max(
        written, bytesOf(whole(copy.source, copy.rows, copy.columns))));
  auto bytes = static_cast<double>(written);
  double streaming = bytes / chip.rates[from][to];
  if (to == Space::GM)
    return std::max(streaming, from == Space::UB
                                   ? interpolate(kUbToGm, bytes)
                                   : interpolate(kL0CToGm, bytes));
  if (from != Space::GM)
    return streaming + kIssueCycles;
  double cycles = std::max(streaming, interpolate(kFromGm, bytes));
  if (kSpaceInfo[to].holds != SpaceInfo::Holds::Fractals ||
      holdsFractals(copy.source))
    return cycles;
  return std::max({cycles, bytes / chip.convertingRate, kConvertingFloor});
}

double cyclesOf(const Chip &chip, const Unfold &unfold) {
  return static_cast<double>(bytesOf(writeOf(unfold))) /
             chip.rates[Space::L1][Space::L0A] +
         kIssueCycles;
}

double cyclesOf(const Chip &, const Fill &fill) {
  return vectorCycles(bytesOf(whole(fill.dest, fill.rows, fill.columns)));
}

double cyclesOf(const Chip &, const Iota &iota) {
  return vectorCycles(
      bytesOf(whole(iota.dest.window(), iota.rows, iota.columns)));
}

double cyclesOf(const Chip &, const Apply &apply) {
  auto bytes = [&](const Rows &buffer) {
    return bytesOf(whole(buffer.window(), apply.rows, apply.columns));
  };
  return vectorCycles(std::max(bytes(apply.dest), bytes(apply.inputs[0])),
                      infoOf(apply.function).cycles);
}

double cyclesOf(const Chip &, const Reduce &reduce) {
  return vectorCycles(
      bytesOf(whole(reduce.source.window(), reduce.rows, reduce.columns)));
}

double cyclesOf(const Chip &, const Mmad &mmad) {
  int64_t fractalsOfA =
      bytesOf(whole(mmad.lhs, mmad.m, mmad.k)) / (kFractalRows * kBlockBytes);
  int64_t steps = fractalsOfA * ((mmad.n + kFractalRows - 1) / kFractalRows);
  return static_cast<double>(steps * (mmad.lhs.dtype() == DType::F32 ? 2 : 1)) +
         kIssueCycles;
}

} // namespace fractile::runtime::cube
