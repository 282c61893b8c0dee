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

constexpr double kIssueCycles = 2;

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

/// The elements of a row in GM that one burst moves.
static int64_t burstOf(const Window &window, int64_t columns) {
  const Run &run = window.runs[1];
  int64_t pitch = run.block > 1 ? run.inner : run.stride;
  if (pitch * run.step != window.elementBytes())
    return 1;
  return run.block > 1 ? std::min(run.block, columns) : columns;
}

/// A burst is a run that is contiguous on both sides. It moves whole blocks,
/// and takes a cycle at least.
static double burstCycles(const Window &window, const Copy &copy, double rate) {
  int64_t burst = std::max<int64_t>(burstOf(window, copy.columns), 1);
  if (burst * window.elementBytes() % kBlockBytes == 0 || holdsFractals(window))
    return 0;
  int64_t blocks =
      (burst * window.elementBytes() + kBlockBytes - 1) / kBlockBytes;
  int64_t bursts = copy.rows * ((copy.columns + burst - 1) / burst);
  return static_cast<double>(bursts) *
         std::max(static_cast<double>(blocks * kBlockBytes) / rate, 1.0);
}

double latencyOf(Space from, Space to, double bytes) {
  if (to != Space::GM)
    return interpolate(kFromGm, bytes);
  return from == Space::UB ? interpolate(kUbToGm, bytes)
                           : interpolate(kL0CToGm, bytes);
}

double cyclesOf(const Chip &chip, const Copy &copy) {
  Space from = copy.source.space;
  Space to = copy.dest.space;
  int64_t written = bytesOf(whole(copy.dest, copy.rows, copy.columns));
  if (from == to)
    return vectorCycles(std::max(
        written, bytesOf(whole(copy.source, copy.rows, copy.columns))));
  auto bytes = static_cast<double>(written);
  double rate = chip.rates[from][to];
  if (from != Space::GM && to != Space::GM)
    return bytes / rate + kIssueCycles;
  double cycles = std::max(
      {bytes / rate, latencyOf(from, to, bytes),
       burstCycles(to == Space::GM ? copy.dest : copy.source, copy, rate)});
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

/// The bytes that the vector unit passes over. It takes whole blocks, so a
/// strided element costs a block, and a broadcast nothing.
static int64_t sweptBytes(const Rows &matrix, int64_t rows, int64_t columns) {
  if (!matrix || matrix.isNumber() || matrix.steps[1] == 0)
    return 0;
  int64_t pitch = matrix.steps[1] == 1 ? byteSize(matrix.dtype()) : kBlockBytes;
  return rows *
         ((columns * pitch + kBlockBytes - 1) / kBlockBytes * kBlockBytes);
}

double cyclesOf(const Chip &, const Iota &iota) {
  return vectorCycles(sweptBytes(iota.dest, iota.rows, iota.columns));
}

double cyclesOf(const Chip &, const Apply &apply) {
  int64_t bytes = sweptBytes(apply.dest, apply.rows, apply.columns);
  for (const Rows &input : apply.inputs)
    bytes = std::max(bytes, sweptBytes(input, apply.rows, apply.columns));
  return vectorCycles(bytes, infoOf(apply.function).cycles);
}

double cyclesOf(const Chip &, const Reduce &reduce) {
  Rows source = reduce.source;
  // Each term is added, even if they are all one element.
  if (source.steps[1] == 0)
    source.steps[1] = 1;
  return vectorCycles(sweptBytes(source, reduce.rows, reduce.columns));
}

double cyclesAtPeak(const Mmad &mmad) {
  int64_t step =
      kFractalRows * kFractalRows * kBlockBytes / mmad.lhs.elementBytes();
  return static_cast<double>(mmad.m * mmad.k * mmad.n) /
         static_cast<double>(step) * (mmad.lhs.dtype() == DType::F32 ? 2 : 1);
}

double cyclesOf(const Chip &, const Mmad &mmad) {
  int64_t fractalsOfA =
      bytesOf(whole(mmad.lhs, mmad.m, mmad.k)) / (kFractalRows * kBlockBytes);
  int64_t steps = fractalsOfA * ((mmad.n + kFractalRows - 1) / kFractalRows);
  return static_cast<double>(steps * (mmad.lhs.dtype() == DType::F32 ? 2 : 1)) +
         kIssueCycles;
}

} // namespace fractile::runtime::cube
