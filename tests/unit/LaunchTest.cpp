//===- LaunchTest.cpp - Whole launches, from several threads at once ------===//

#include "runtime/launch/Launch.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <thread>

using namespace fractile::runtime;

namespace {

constexpr int64_t kCells = 64;

/// Doubles each cell by way of workspace, and fails at a negative one.
Status doubleCells(Context *context, const void *captures, int64_t top,
                   int64_t bottom, int64_t, int64_t) {
  auto *cells =
      static_cast<int32_t *>(static_cast<const Argument *>(captures)->data);
  auto *scratch =
      static_cast<int32_t *>(context->table->acquire(context, 4 * kCells));
  std::copy(cells + top, cells + bottom, scratch + top);
  for (int64_t i = top; i < bottom; ++i) {
    if (scratch[i] < 0)
      return context->table->fail(context, Status::BadIndex, "k.py", 7,
                                  "cell {0}", i, 0);
    cells[i] += scratch[i];
  }
  context->table->release(context, scratch);
  return Status::Ok;
}

Outcome run(std::vector<int32_t> &cells) {
  static const Signature signature{
      {{"cells", DType::I32, {{kCells, 1}}, true, true}}, {}};
  Entry entry = [](Context *context, const Argument *arguments) {
    Grid grid{kCells, 1, 1 << 20, 0, 0, 0};
    return context->table->parallel(context, doubleCells, arguments, &grid);
  };
  Argument argument{cells.data(), DType::I32, 1, true, {kCells}, {4}};
  return launch(signature, entry, {&argument, 1}, {.threads = 4});
}

TEST(Launch, CallersShareThePool) {
  auto work = [] {
    for (int round = 0; round < 300; ++round) {
      std::vector<int32_t> cells(kCells, round);
      ASSERT_FALSE(run(cells).failure);
      ASSERT_EQ(std::ranges::count(cells, 2 * round), kCells);
    }
  };
  std::jthread first(work);
  std::jthread second(work);
  work();
}

TEST(Launch, OneOfManyFailuresIsReported) {
  for (int round = 0; round < 300; ++round) {
    std::vector<int32_t> cells(kCells, -1);
    std::optional<Failure> failure = run(cells).failure;
    ASSERT_TRUE(failure);
    EXPECT_EQ(failure->line, 7);
    EXPECT_TRUE(failure->message.starts_with("cell "));
  }
}

} // namespace
