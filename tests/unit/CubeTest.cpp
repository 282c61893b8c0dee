//===- CubeTest.cpp - Parts of the cube emulator --------------------------===//

#include "runtime/cube/timing/Costs.h"
#include "runtime/cube/timing/SharedMemory.h"

#include <gtest/gtest.h>

using namespace fractile::runtime;
using namespace fractile::runtime::cube;

namespace {

constexpr const Chip &kChip = kChips[0];

Window windowIn(Space space, DType dtype = DType::F16) {
  return {space, static_cast<int64_t>(dtype), nullptr, 0, {}, {}};
}

/// The cycles to move this many KiB of fp16.
double cyclesToMove(const Window &from, Space to, int64_t kib) {
  return cyclesOf(kChip, Copy{from, windowIn(to), 16, 32 * kib, 0});
}

TEST(Costs, FollowTheMeasuredLatencies) {
  Window fractals = windowIn(Space::GM);
  fractals.runs[1] = {0, 1, 512, 16, 2};
  EXPECT_EQ(cyclesToMove(fractals, Space::L1, 1), 173);
  EXPECT_EQ(cyclesToMove(fractals, Space::L1, 40), (295 + 623) / 2);
  EXPECT_EQ(cyclesToMove(windowIn(Space::L0C, DType::F32), Space::GM, 16),
            16384.0 / 114);
  EXPECT_EQ(cyclesToMove(windowIn(Space::UB), Space::GM, 16), 325);
}

TEST(Costs, ConvertingHasAFloorAndNoAddend) {
  EXPECT_EQ(cyclesToMove(windowIn(Space::GM), Space::L1, 1), 800);
  EXPECT_EQ(cyclesToMove(windowIn(Space::GM), Space::L1, 64), 800);
  EXPECT_EQ(cyclesToMove(windowIn(Space::GM), Space::L1, 128), 131072.0 / 119);
}

TEST(Costs, Fp32MultipliesAtAQuarterOfTheRate) {
  auto cycles = [](DType dtype) {
    return cyclesOf(
        kChip, Mmad{windowIn(Space::L0A, dtype), windowIn(Space::L0B, dtype),
                    windowIn(Space::L0C, DType::F32), 32, 64, 17, 0});
  };
  EXPECT_EQ(cycles(DType::F16), 2 * 4 * 2 + 2);
  EXPECT_EQ(cycles(DType::F32), 4 * (2 * 4 * 2) + 2);
}

TEST(SharedMemory, MissesQueueForHbmAndHitsDoNot) {
  SharedMemory memory(kChip);
  double first = memory.access(1, kMiB, false, 0);
  EXPECT_DOUBLE_EQ(first, kMiB / kChip.hbmBytesPerSecond * kChip.hertz);
  EXPECT_DOUBLE_EQ(memory.access(2, kMiB, false, 0), 2 * first);
  EXPECT_DOUBLE_EQ(memory.access(1, kMiB, false, 0), first);
}

TEST(SharedMemory, EvictsTheLeastRecentAndWritesItBack) {
  SharedMemory memory(kChip);
  int64_t half = kChip.bytes[Space::GM] / 2;
  memory.access(1, half, false, 0);
  memory.access(2, half, true, 0);
  memory.access(1, half, false, 0);
  EXPECT_EQ(memory.hbmBytes(), half);
  memory.access(3, half, false, 0);
  memory.access(1, half, false, 0);
  EXPECT_EQ(memory.hbmBytes(), 3 * half);
}

} // namespace
