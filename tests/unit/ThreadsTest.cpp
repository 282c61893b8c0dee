//===- ThreadsTest.cpp - Partitions and the pool --------------------------===//

#include "runtime/threads/Partition.h"
#include "runtime/threads/ThreadPool.h"

#include <algorithm>
#include <gtest/gtest.h>

using namespace fractile::runtime;

namespace {

TEST(Partition, CoversEachCellOnce) {
  for (int threads : {1, 2, 3, 8, 64})
    for (Grid grid :
         {Grid{171, 16, 9000, 100, 900, 0}, Grid{5, 3, 90000, 0, 0, 0},
          Grid{1, 1000, 500, 0, 0, 0}}) {
      Partition partition = Partition::choose(grid, threads);
      std::vector<int> visits(grid.rows * grid.columns);
      for (int64_t i = 0; i < partition.size(); ++i) {
        auto [top, bottom, left, right] = partition.part(grid, i);
        EXPECT_TRUE(top < bottom && left < right);
        for (int64_t row = top; row < bottom; ++row)
          for (int64_t column = left; column < right; ++column)
            ++visits[row * grid.columns + column];
      }
      EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
    }
}

TEST(Partition, SharesALargeMatmulEvenly) {
  Grid grid{342, 32, 24576, 1152, 49152, 0};
  for (int threads : {2, 8, 64}) {
    Partition partition = Partition::choose(grid, threads);
    auto [top, bottom, left, right] =
        partition.part(grid, partition.size() - 1);
    EXPECT_EQ(partition.size() % threads, 0);
    EXPECT_LE((bottom - top) * (right - left) * partition.size(),
              grid.rows * grid.columns * 21 / 20);
  }
}

TEST(Partition, KeepsSmallWorkOnOneThread) {
  EXPECT_EQ(Partition::choose({11, 1, 800, 30, 1500, 0}, 8).size(), 1);
}

TEST(ThreadPool, FinishesEachJobBeforeItReturns) {
  struct Job {
    std::atomic<int> next = 0;
    std::array<int, 50> done{};
  };
  ThreadPool pool;
  for (int round = 0; round < 3000; ++round) {
    Job job;
    pool.run(
        2 + round % 4,
        [](void *state) {
          Job &own = *static_cast<Job *>(state);
          for (int i = own.next++; i < std::ssize(own.done); i = own.next++)
            ++own.done[i];
        },
        &job);
    ASSERT_EQ(std::ranges::count(job.done, 1), std::ssize(job.done));
  }
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool;
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived = 0;
    pool.run(
        3,
        [](void *state) {
          auto &count = *static_cast<std::atomic<int> *>(state);
          for (++count; count < 3;)
            std::this_thread::yield();
        },
        &arrived);
    EXPECT_EQ(arrived, 3);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

} // namespace
