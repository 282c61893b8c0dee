//===- Partition.cpp - How a grid of work is cut for threads --------------===//

#include "runtime/threads/Partition.h"

#include <algorithm>

namespace fractile::runtime {

static int64_t ceilDiv(int64_t a, int64_t b) { return (a - 1) / b + 1; }

/// The cycles that the largest part takes.
static double longestPart(const Grid &grid, const Partition &partition) {
  auto rows = static_cast<double>(ceilDiv(grid.rows, partition.rowParts));
  auto columns =
      static_cast<double>(ceilDiv(grid.columns, partition.columnParts));
  return rows * columns * static_cast<double>(grid.cellCost) +
         rows * static_cast<double>(grid.rowCost) +
         columns * static_cast<double>(grid.columnCost);
}

/// Where cuts are free, several parts for each thread even out cells of
/// unequal cost and threads that start late.
static Partition cutFinely(const Grid &grid, int threads, double total) {
  auto parts = static_cast<int64_t>(std::min(8.0 * threads, total / kWakeCost));
  if (parts > threads)
    parts -= parts % threads;
  int64_t rowParts = std::min(grid.rows, parts);
  return {rowParts, std::min(grid.columns, ceilDiv(parts, rowParts))};
}

/// Cores of a shared machine differ in speed from moment to moment, so long
/// parts are halved again where that adds next to no work.
static Partition halveIfCheap(const Grid &grid, Partition partition) {
  auto work = [&](const Partition &each) {
    return longestPart(grid, each) * static_cast<double>(each.size());
  };
  double most = 1.015 * work(partition);
  for (int times = 0;
       times < 3 && longestPart(grid, partition) > 200 * kWakeCost; ++times) {
    auto [rows, columns] = partition;
    Partition finer = std::ranges::min(
        {Partition{rows, 2 * columns}, Partition{2 * rows, columns}}, {}, work);
    if (work(finer) > most || finer.rowParts > grid.rows ||
        finer.columnParts > grid.columns)
      break;
    partition = finer;
  }
  return partition;
}

Partition Partition::choose(const Grid &grid, int threads) {
  Partition best;
  double bestTime = longestPart(grid, best);
  if (threads == 1 || bestTime < 2 * kWakeCost)
    return best;
  if (grid.rowCost == 0 && grid.columnCost == 0)
    return cutFinely(grid, threads, bestTime);

  for (int64_t rows = 1; rows <= std::min<int64_t>(threads, grid.rows); ++rows)
    for (int64_t columns = 1; columns <= std::min(threads / rows, grid.columns);
         ++columns) {
      Partition candidate{rows, columns};
      double time =
          longestPart(grid, candidate) +
          kWakeCost * (1 + static_cast<double>(candidate.size()) / 32);
      if (time < bestTime) {
        best = candidate;
        bestTime = time;
      }
    }
  return best.size() > 1 ? halveIfCheap(grid, best) : best;
}

/// Where band `number` of `parts` starts. The longer bands come last, since the
/// last cell of an axis is the one that may be ragged.
static int64_t cut(int64_t extent, int64_t parts, int64_t number) {
  return extent / parts * number +
         std::max<int64_t>(0, number - (parts - extent % parts));
}

Rectangle Partition::part(const Grid &grid, int64_t number) const {
  int64_t row = number / columnParts;
  int64_t column = number % columnParts;
  return {cut(grid.rows, rowParts, row), cut(grid.rows, rowParts, row + 1),
          cut(grid.columns, columnParts, column),
          cut(grid.columns, columnParts, column + 1)};
}

} // namespace fractile::runtime
