//===- ThreadPool.cpp - The runtime's own workers -------------------------===//

#include "runtime/threads/ThreadPool.h"

#include "runtime/os/Cores.h"
#include "runtime/os/Process.h"
#include "runtime/os/ThisThread.h"

#include <chrono>
#include <exception>

namespace fractile::runtime {

/// Long enough to bridge back-to-back calls from Python, short enough to leave
/// the cores to another library's threads.
constexpr std::chrono::microseconds kSpin(50);

/// How many times as long it spins during a vigil.
constexpr int kMostRounds = 100;

static void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Spins until `done()` or for `kSpin`, and returns `done()`.
template <typename Predicate>
static bool spinUntil(Predicate done) {
  auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline)
      return false;
    relax();
  }
  return true;
}

ThreadPool::~ThreadPool() {
  {
    std::scoped_lock lock(mutex);
    stopping = true;
  }
  wake.notify_all();
  for (std::thread &worker : workers)
    worker.join();
}

void ThreadPool::grow(int workerCount) {
  // Workers inherit a full mask, so signals go to the program's own threads.
  os::SignalsBlocked blocked;
  try {
    os::Cores cores = os::Cores::ofProcess();
    int wanted = workerCount - static_cast<int>(workers.size());
    // Those that exist count too, or each call would halve the room again.
    while (wanted > 0 &&
           !os::hasRoomForThreads(static_cast<int>(workers.size()) + wanted))
      wanted /= 2;
    for (; wanted > 0; --wanted)
      workers.emplace_back([this, cores] {
        cores.adopt();
        work();
      });
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
    // The system has no more threads to give; those that exist do the job.
  }
}

void ThreadPool::run(int threads, TeamFunction function, void *state) {
  int offered = threads - 1;
  if (std::ssize(workers) < offered)
    grow(offered);
  jobFunction = function;
  jobState = state;
  finished = 0;
  seats = offered;
  ++jobNumber;
  if (sleepers > 0) {
    // Taking the lock orders this after a worker's last look at the job number.
    mutex.lock();
    mutex.unlock();
    wake.notify_all();
  }

  function(state);
  int joined = offered - seats.exchange(0);
  auto allLeft = [&] { return finished == joined; };
  if (!spinUntil(allLeft))
    while (!allLeft())
      std::this_thread::yield();
}

bool ThreadPool::awaitJobAfter(uint64_t last) {
  auto hasJob = [&] { return jobNumber != last; };
  for (int round = 0; round == 0 || (vigils > 0 && round < kMostRounds);
       ++round) {
    if (spinUntil(hasJob))
      return true;
    if (vigils > 0)
      std::this_thread::yield();
  }
  std::unique_lock lock(mutex);
  ++sleepers;
  wake.wait(lock, [&] { return stopping || hasJob(); });
  --sleepers;
  return !stopping;
}

void ThreadPool::joinJob() {
  for (int free = seats; free > 0;)
    if (seats.compare_exchange_weak(free, free - 1)) {
      jobFunction(jobState);
      ++finished;
      return;
    }
}

void ThreadPool::work() {
  for (uint64_t last = 0; awaitJobAfter(last);) {
    last = jobNumber;
    joinJob();
  }
}

} // namespace fractile::runtime
