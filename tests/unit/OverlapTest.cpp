//===- OverlapTest.cpp - Footprints against brute force -------------------===//

#include "runtime/launch/Overlap.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>
#include <set>

using namespace fractile::runtime;

namespace {

constexpr int64_t kArena = 1024;

/// A small array of any strides, somewhere in the middle of an arena.
struct RandomArray {
  RandomArray(std::mt19937 &random, std::byte *arena) {
    auto pick = [&](int64_t low, int64_t high) {
      return std::uniform_int_distribution(low, high)(random);
    };
    parameter.dtype = argument.dtype =
        pick(0, 1) == 0 ? DType::F32 : DType::F16;
    argument.rank = static_cast<int32_t>(pick(0, 3));
    offsets = {kArena / 2 + pick(-20, 20)};
    argument.data = arena + offsets.front();
    for (int i = 0; i < argument.rank; ++i) {
      argument.sizes[i] = pick(0, 4);
      argument.strides[i] = pick(-30, 30);
      parameter.axes.push_back({argument.sizes[i]});
      for (int64_t offset : std::exchange(offsets, {}))
        for (int64_t j = 0; j < argument.sizes[i]; ++j)
          offsets.push_back(offset + j * argument.strides[i]);
    }
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < byteSize(argument.dtype); ++i)
        bytes.insert(offset + i);
  }

  Footprint footprint() const { return {parameter, argument}; }

  Parameter parameter;
  Argument argument{};
  std::vector<int64_t> offsets;
  std::set<int64_t> bytes;
};

class Overlap : public testing::Test {
protected:
  static constexpr int kTrials = 5000;
  RandomArray next() { return {random, arena.data()}; }

  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): repeatable.
  std::array<std::byte, kArena> arena{};
};

TEST_F(Overlap, BetweenArraysIsExact) {
  for (int trial = 0; trial < kTrials; ++trial) {
    RandomArray a = next();
    RandomArray b = next();
    bool shared = std::ranges::any_of(
        a.bytes, [&](int64_t byte) { return b.bytes.contains(byte); });
    ASSERT_EQ(a.footprint().overlaps(b.footprint()), shared) << trial;
  }
}

TEST_F(Overlap, WithinAnArrayIsExact) {
  for (int trial = 0; trial < kTrials; ++trial) {
    RandomArray a = next();
    bool shared = std::ssize(a.bytes) <
                  std::ssize(a.offsets) * byteSize(a.argument.dtype);
    ASSERT_EQ(a.footprint().overlapsItself(), shared) << trial;
  }
}

TEST_F(Overlap, CopiesEveryByteAndNoOther) {
  arena.fill(std::byte{1});
  for (int trial = 0; trial < kTrials; ++trial) {
    RandomArray a = next();
    std::array<std::byte, kArena> copy{};
    a.footprint().copyTo(copy.data() +
                         (a.bytes.empty() ? 0 : *a.bytes.begin()));
    for (int64_t i = 0; i < kArena; ++i)
      ASSERT_EQ(copy[i] == std::byte{1}, a.bytes.contains(i)) << trial;
  }
}

} // namespace
