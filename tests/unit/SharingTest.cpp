//===- SharingTest.cpp - Real kernels on more threads than are here -------===//

#include "compiler/driver/Program.h"
#include "runtime/threads/Partition.h"

#include <algorithm>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <regex>

using namespace fractile;
using runtime::Grid;

namespace {

/// The first grid of a product of these shapes.
Grid gridOf(const char *a, const char *b, const char *out) {
  std::string text = fmt::format(
      R"(func.func @f(%a: !tile.tile<{0}xf32>, %b: !tile.tile<{1}xf32>, %out: !tile.tile<{2}xf32>) {{
        %c = tile.matmul %a, %b : <{0}xf32>, <{1}xf32> -> <{2}xf32>
        tile.move %c to %out : <{2}xf32> to <{2}xf32>
        return
      }})",
      a, b, out);
  auto tiled =
      std::get<std::string>(printStage({text, "cpu:x86-64-v4"}, "tiled"));
  std::regex parallel(
      R"(cpu.parallel %c(\d+) x %c(\d+) cost \[(\d+), (\d+), (\d+)\])");
  std::smatch found;
  EXPECT_TRUE(std::regex_search(tiled, found, parallel)) << tiled;
  auto number = [&](int i) { return std::stol(found[i]); };
  return {number(1), number(2), number(3), number(4), number(5), 0};
}

TEST(Sharing, EachOfManyThreadsGetsAnEvenShare) {
  for (auto [a, b, out] : {std::array{"2048x2048", "2048x2048", "2048x2048"},
                           {"700x2048", "2048x5124", "700x5124"},
                           {"6000x2560", "2560x512", "6000x512"},
                           {"1500x2560", "2560x35", "1500x35"},
                           {"1x2560", "2560x7680", "1x7680"},
                           {"4x2816", "2816x8448", "4x8448"},
                           {"192x128x64", "192x64x128", "192x128x128"},
                           {"4096x16x16", "4096x16x16", "4096x16x16"}}) {
    Grid grid = gridOf(a, b, out);
    for (int threads : {8, 64}) {
      // The thread that is free first claims the next part.
      std::vector<int64_t> cells(threads);
      auto partition = runtime::Partition::choose(grid, threads);
      for (int64_t i = 0; i < partition.size(); ++i) {
        auto [top, bottom, left, right] = partition.part(grid, i);
        *std::ranges::min_element(cells) += (bottom - top) * (right - left);
      }
      int64_t even = (grid.rows * grid.columns + threads - 1) / threads;
      EXPECT_LE(std::ranges::max(cells), even * 11 / 10)
          << out << " on " << threads;
    }
  }
}

} // namespace
