//===- OpenMP.cpp - Borrowing the threads of a loaded OpenMP --------------===//

#include "runtime/threads/OpenMP.h"

#include "runtime/os/Process.h"
#include "runtime/os/ThisThread.h"

#include <atomic>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <string_view>

namespace fractile::runtime {

using ParallelFunction = void (*)(TeamFunction, void *, unsigned, unsigned);
using PauseFunction = int (*)(int);
using BindingFunction = int (*)();

static ParallelFunction gompParallel = nullptr;
static std::atomic<PauseFunction> ompPause = nullptr;
static BindingFunction ompBinding = nullptr;

/// GNU OpenMP would then wait for workers that only the parent has.
static bool forked = os::mayBeForked();

/// Counts the threads that have ended after being in one of our teams.
static std::atomic<unsigned> departures = 0;

/// The last team that this thread led, and the departures before it.
static thread_local struct {
  int threads = 0;
  unsigned departures = 0;
} led;

/// Workers that a kernel started would hang the child's own use of OpenMP, so
/// they are dismissed first.
static void beforeFork() {
  constexpr int softPause = 1;
  if (PauseFunction pause = ompPause;
      led.threads > 0 && !forked && pause != nullptr)
    pause(softPause);
  led.threads = 0;
}

[[maybe_unused]] static const bool notesForks =
    os::onFork(beforeFork, nullptr, [] { forked = true; });

static void lookForOpenMP() {
  // It may be loaded at any time, but a failed lookup costs microseconds.
  static unsigned calls = 0;
  if (gompParallel != nullptr || forked || calls++ % 32 != 0)
    return;
  gompParallel =
      reinterpret_cast<ParallelFunction>(os::findSymbol("GOMP_parallel"));
  ompPause =
      reinterpret_cast<PauseFunction>(os::findSymbol("omp_pause_resource_all"));
  ompBinding =
      reinterpret_cast<BindingFunction>(os::findSymbol("omp_get_proc_bind"));
}

/// What the environment asks for OpenMP's stacks, or 0.
static size_t requestedStackBytes() {
  for (const char *name : {"OMP_STACKSIZE", "GOMP_STACKSIZE"})
    if (const char *text = std::getenv(name)) {
      char *unit = nullptr;
      size_t count = std::strtoul(text, &unit, 10);
      while (std::isspace(*unit) != 0)
        ++unit;
      size_t power = std::string_view("BKMG").find(std::toupper(*unit));
      return count << 10 * (power == std::string_view::npos ? 1 : power);
    }
  return 0;
}

/// OpenMP ends the process if it cannot start a thread. It starts none while
/// the last team is whole, though any other user of it may dismiss members.
static bool canHaveTeam(int threads) {
  using namespace std::chrono;
  static steady_clock::time_point nextTry;
  if (threads <= led.threads && led.departures == departures)
    return true;
  if (steady_clock::now() < nextTry)
    return false;
  if (os::canStartThreads(threads - 1, requestedStackBytes()))
    return true;
  nextTry = steady_clock::now() + 1s;
  return false;
}

/// Has this thread counted in `departures` when it ends.
static void enrol() {
  static const os::ThreadSlot slot([](void *) { ++departures; });
  if (!slot.set(&departures))
    ++departures;
}

bool prepareOpenMP(int threads) {
  lookForOpenMP();
  unsigned before = departures;
  if (forked || !canHaveTeam(threads))
    return false;
  led = {threads, before};
  return true;
}

bool runOnLoadedOpenMP(int threads, TeamFunction function, void *state) {
  // OMP_PROC_BIND=primary, which keeps a whole team on its leader's place.
  constexpr int bindsToLeader = 2;
  lookForOpenMP();
  if (gompParallel == nullptr ||
      (ompBinding != nullptr && ompBinding() == bindsToLeader) ||
      !prepareOpenMP(threads))
    return false;
  auto work = [&] { function(state); };
  gompParallel(
      [](void *shared) {
        enrol();
        (*static_cast<decltype(work) *>(shared))();
      },
      &work, threads, 0);
  return true;
}

} // namespace fractile::runtime
