//===- ThreadPool.h - The runtime's own workers -----------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_THREADS_THREADPOOL_H
#define FRACTILE_RUNTIME_THREADS_THREADPOOL_H

#include "runtime/threads/Threads.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace fractile::runtime {

/// Workers that spin briefly after a job and then sleep. The caller never waits
/// for one to wake: a worker that comes late finds the job closed.
class ThreadPool {
public:
  /// While one exists more work is near, so idle workers stay awake for longer.
  class Vigil {
  public:
    Vigil() { ++vigils; }
    Vigil(const Vigil &) = delete;
    Vigil &operator=(const Vigil &) = delete;
    ~Vigil() { --vigils; }
  };

  ~ThreadPool();

  /// As `runOnTeam`, for one caller at a time.
  void run(int threads, TeamFunction function, void *state);

private:
  static inline std::atomic<int> vigils = 0;

  void grow(int workerCount);
  void work();
  bool awaitJobAfter(uint64_t last);
  void joinJob();

  TeamFunction jobFunction = nullptr;
  void *jobState = nullptr;
  /// Counts the jobs, so that a worker joins each once.
  std::atomic<uint64_t> jobNumber = 0;
  /// The workers that may still join.
  std::atomic<int> seats = 0;
  /// The workers that joined and have finished.
  std::atomic<int> finished = 0;

  std::atomic<int> sleepers = 0;
  std::mutex mutex;
  std::condition_variable wake;
  bool stopping = false;
  std::vector<std::thread> workers;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_THREADS_THREADPOOL_H
