//===- CubeTest.cpp - Parts of the cube emulator --------------------------===//

#include "runtime/cube/timing/Costs.h"
#include "runtime/cube/timing/SharedMemory.h"

#include <gtest/gtest.h>

using namespace fractile::runtime;
using namespace fractile::runtime::cube;

namespace {

constexpr const Chip &kChip = kChips[0];

Window windowIn(Space space, DType dtype = DType::F16) {
  return {space,   static_cast<int64_t>(dtype),
          nullptr, 0,
          {},      {{{0, 1, 1 << 20, 1, 0}, {0, 1, byteSize(dtype), 1, 0}}}};
}

/// The cycles to move this many KiB of fp16.
double cyclesToMove(const Window &from, Space to, int64_t kib) {
  return cyclesOf(kChip, Copy{from, windowIn(to), 16, 32 * kib, 0});
}

TEST(Costs, FollowTheMeasuredLatencies) {
  Window fractals = windowIn(Space::GM);
  fractals.runs = {{{0, 1, 32, 1, 0}, {0, 1, 512, 16, 2}}};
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

constexpr int64_t kPitch = 4 * kKiB;

/// Some rows of a matrix of bytes in GM, from an address on.
SharedMemory::Transfer rowsAt(SharedMemory &memory, int64_t address,
                              int64_t rows, int64_t columns = kPitch) {
  Window window = windowIn(Space::GM, DType::I8);
  window.offset = address;
  window.runs = {{{0, 1, kPitch, 1, 0}, {0, 1, 1, 1, 0}}};
  return memory.describe({window, rows, columns});
}

TEST(Costs, StridedTransfersPayForEachBurst) {
  Window strided = windowIn(Space::GM);
  strided.runs[1].step = 2;
  EXPECT_EQ(cyclesToMove(strided, Space::UB, 16), 8192);
  strided.runs[1].step = -1;
  EXPECT_EQ(cyclesToMove(strided, Space::UB, 16), 8192);
}

TEST(SharedMemory, MissesQueueForHbmAndHitsDoNot) {
  SharedMemory memory(kChip);
  double first = memory.access(rowsAt(memory, 0, 256), false, 0);
  EXPECT_NEAR(first, kMiB / 1.3e12 * kChip.hertz, 0.01);
  EXPECT_NEAR(memory.access(rowsAt(memory, kMiB, 256), false, 0), 2 * first,
              0.01);
  EXPECT_NEAR(memory.access(rowsAt(memory, 0, 256), false, 0), first, 0.01);
}

TEST(SharedMemory, KnowsDataByAddressWhateverTheTile) {
  SharedMemory memory(kChip);
  memory.access(rowsAt(memory, 0, 256), false, 0);
  memory.access(rowsAt(memory, 3 * kPitch + 100, 7, 50), false, 0);
  EXPECT_EQ(memory.hbmBytes(), kMiB);
  memory.access(rowsAt(memory, 255 * kPitch, 3, 1), false, 0);
  EXPECT_EQ(memory.hbmBytes(), kMiB + 2 * SharedMemory::kLineBytes);
}

TEST(SharedMemory, EvictsTheLeastRecentAndWritesItBack) {
  SharedMemory memory(kChip);
  int64_t half = kChip.bytes[Space::GM] / 2;
  auto touch = [&](int64_t number, bool writes) {
    memory.access(rowsAt(memory, number * half, half / kPitch), writes, 0);
  };
  touch(1, false);
  touch(2, true);
  touch(1, false);
  EXPECT_EQ(memory.hbmBytes(), half);
  touch(3, false);
  touch(1, false);
  EXPECT_EQ(memory.hbmBytes(), 3 * half);
}

} // namespace
