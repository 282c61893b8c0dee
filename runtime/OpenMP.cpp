//===- OpenMP.cpp - Borrowing the threads of a loaded OpenMP --------------===//

#include "runtime/OpenMP.h"

#include <atomic>
#include <dlfcn.h>
#include <fstream>
#include <pthread.h>
#include <sstream>
#include <string>

namespace fractile::runtime {

using ParallelFunction = void (*)(TeamFunction, void *, unsigned, unsigned);
using PauseFunction = int (*)(int);

static ParallelFunction gompParallel = nullptr;
static std::atomic<PauseFunction> ompPause = nullptr;

/// Whether this process came from a fork with no exec since. GNU OpenMP then
/// waits for workers that only the parent has. The kernel knows this even of a
/// fork from before this library was loaded.
static bool mayBeForked() {
  constexpr unsigned long forkedWithoutExec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  // The flags are the seventh field after the command's name.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i)
    fields >> skipped;
  unsigned long flags = 0;
  return !(fields >> flags) || (flags & forkedWithoutExec) != 0;
}

static bool forked = mayBeForked();
static thread_local bool leadsTeam = false;

/// Workers that a kernel started would hang the child's own use of OpenMP, so
/// they are dismissed first.
static void beforeFork() {
  constexpr int softPause = 1;
  if (PauseFunction pause = ompPause; leadsTeam && !forked && pause != nullptr)
    pause(softPause);
  leadsTeam = false;
}

[[maybe_unused]] static const int forkHandler =
    pthread_atfork(beforeFork, nullptr, [] { forked = true; });

static void lookForOpenMP() {
  // It may be loaded at any time, but a failed lookup costs microseconds.
  static unsigned calls = 0;
  if (calls++ % 32 != 0)
    return;
  gompParallel =
      reinterpret_cast<ParallelFunction>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  ompPause = reinterpret_cast<PauseFunction>(
      dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
}

bool runOnLoadedOpenMP(int threads, TeamFunction function, void *state) {
  if (forked)
    return false;
  if (gompParallel == nullptr)
    lookForOpenMP();
  if (gompParallel == nullptr)
    return false;
  leadsTeam = true;
  gompParallel(function, state, threads, 0);
  return true;
}

} // namespace fractile::runtime
