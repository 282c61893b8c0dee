//===- Threads.cpp - How many threads, and whose --------------------------===//

#include "runtime/Threads.h"

#include "runtime/OpenMP.h"
#include "runtime/ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <pthread.h>
#include <sched.h>
#include <thread>

namespace fractile::runtime {

static int countUsableCores() {
  auto cores = static_cast<int64_t>(std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t set; sched_getaffinity(0, sizeof(set), &set) == 0)
    cores = CPU_COUNT(&set);
  // A container sees every core of its host, but may use only its quota.
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  if (int64_t quota = 0, period = 0; limit >> quota >> period && period > 0)
    cores = std::min(cores, (quota + period - 1) / period);
#endif
  return static_cast<int>(std::clamp<int64_t>(cores, 1, kMaxThreads));
}

static int defaultNumThreads() {
  for (const char *name : {"FRACTILE_NUM_THREADS", "OMP_NUM_THREADS"})
    if (const char *text = std::getenv(name))
      if (long threads = std::strtol(text, nullptr, 10); threads > 0)
        return static_cast<int>(std::min<long>(threads, kMaxThreads));
  return countUsableCores();
}

static std::atomic<int> numThreads = 0;

int getNumThreads() {
  if (int unset = 0; numThreads.load(std::memory_order_relaxed) == unset)
    numThreads.compare_exchange_strong(unset, defaultNumThreads());
  return numThreads.load(std::memory_order_relaxed);
}

void setNumThreads(int threads) { numThreads = threads; }

/// Held by the one caller that has the other threads.
static std::atomic_flag teamIsBusy;

/// Never destroyed: its threads may outlive static destructors.
static ThreadPool *pool = nullptr;

/// A child has the pool's memory but none of its threads, so it starts afresh.
[[maybe_unused]] static const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] {
      pool = nullptr;
      teamIsBusy.clear();
    });

/// A thread that is woken is often put on its waker's core, though another is
/// idle. The two would then take turns, a time slice at a time.
static void leaveCore(int core, int threads) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core ||
      sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
      CPU_COUNT(&allowed) < threads)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

using Clock = std::chrono::steady_clock;

namespace {
struct Team {
  TeamFunction function;
  void *state;
  int threads;
  pthread_t leader = pthread_self();
  int leadersCore = sched_getcpu();
  std::atomic<int> arrived = 1;
  Clock::time_point began = Clock::now();
  /// How long the leader took to start, and when it finished if it was then
  /// alone.
  Clock::duration delay = {};
  std::optional<Clock::time_point> waitingSince = {};

  static void join(void *self) {
    Team &team = *static_cast<Team *>(self);
    if (pthread_equal(pthread_self(), team.leader) == 0) {
      leaveCore(team.leadersCore, team.threads);
      ++team.arrived;
      team.function(team.state);
      return;
    }
    team.delay = Clock::now() - team.began;
    team.function(team.state);
    // OpenMP would now spin, on the core that a late member may be waiting for.
    if (team.arrived < team.threads) {
      team.waitingSince = Clock::now();
      sched_yield();
    }
  }
};
} // namespace

/// OpenMP waits for every member, even one that is not being given a core. If
/// that keeps happening, the pool, which waits for none, takes over for a
/// while.
static bool runOnOpenMP(Team &team) {
  using namespace std::chrono_literals;
  static int stalls = 0;
  static Clock::time_point resume;
  if (stalls >= 2 && Clock::now() < resume)
    return false;
  // It rebuilds its team whenever the size changes, so it always gets all.
  if (!runOnLoadedOpenMP(getNumThreads(), Team::join, &team))
    return false;
  if (team.waitingSince)
    team.delay += Clock::now() - *team.waitingSince;
  if (team.delay > 200us) {
    stalls = std::min(stalls + 1, 2);
    resume = Clock::now() + 50ms;
  } else {
    stalls = 0;
  }
  return true;
}

void runOnTeam(int threads, TeamFunction function, void *state) {
  // A second caller works alone: the cores are taken already.
  if (teamIsBusy.test_and_set(std::memory_order_acquire)) {
    function(state);
    return;
  }
  Team team{function, state, threads};
  if (!runOnOpenMP(team)) {
    if (pool == nullptr)
      pool = new ThreadPool;
    pool->run(threads, Team::join, &team);
  }
  teamIsBusy.clear(std::memory_order_release);
}

} // namespace fractile::runtime
