//===- Threads.cpp - How many threads, and whose --------------------------===//

#include "runtime/threads/Threads.h"

#include "runtime/os/Cores.h"
#include "runtime/os/FloatMode.h"
#include "runtime/os/Process.h"
#include "runtime/os/Quota.h"
#include "runtime/threads/OpenMP.h"
#include "runtime/threads/ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <new>
#include <optional>
#include <thread>

namespace fractile::runtime {

static int countUsableCores() {
  // A container sees every core of its host, but may use only its quota.
  int64_t cores = std::min(os::Cores::ofProcess().count(),
                           os::readCpuQuota().value_or(kMaxThreads));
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
[[maybe_unused]] static const bool forkHandler =
    os::onFork(nullptr, nullptr, [] {
      pool = nullptr;
      teamIsBusy.clear();
    });

using Clock = std::chrono::steady_clock;

namespace {
struct Team {
  TeamFunction function;
  void *state;
  int threads;
  std::thread::id leader = std::this_thread::get_id();
  int leadersCore = os::currentCore();
  os::FloatMode leadersMode = os::getFloatMode();
  std::atomic<int> arrived = 1;
  Clock::time_point began = Clock::now();
  /// How long the leader took to start, and when it finished if it was then
  /// alone.
  Clock::duration delay = {};
  std::optional<Clock::time_point> waitingSince = {};

  static void join(void *self) {
    Team &team = *static_cast<Team *>(self);
    if (std::this_thread::get_id() != team.leader) {
      // A thread that is woken is often put on its waker's core, though another
      // is idle. The two would then take turns, a time slice at a time.
      os::leaveCore(team.leadersCore, team.threads);
      ++team.arrived;
      os::ScopedFloatMode mode(team.leadersMode);
      team.function(team.state);
      return;
    }
    team.delay = Clock::now() - team.began;
    team.function(team.state);
    // OpenMP would now spin, on the core that a late member may be waiting for.
    if (team.arrived < team.threads) {
      team.waitingSince = Clock::now();
      std::this_thread::yield();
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
      pool = new (std::nothrow) ThreadPool;
    if (pool != nullptr)
      pool->run(threads, Team::join, &team);
    else
      function(state);
  }
  teamIsBusy.clear(std::memory_order_release);
}

} // namespace fractile::runtime
