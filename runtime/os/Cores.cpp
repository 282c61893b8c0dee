//===- Cores.cpp - The cores that threads run on --------------------------===//

#include "runtime/os/Cores.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <dlfcn.h>
#include <link.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace fractile::runtime::os {

/// A process may have several, and the one that bound it may be private to a
/// package, so a global lookup would not do.
static std::vector<std::string> findOpenMPLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *found) {
        std::string_view name = library->dlpi_name;
        name.remove_prefix(name.rfind('/') + 1);
        if (name.starts_with("libgomp") || name.starts_with("libomp") ||
            name.starts_with("libiomp"))
          static_cast<decltype(paths) *>(found)->emplace_back(
              library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

static void addPlaces(void *library, std::vector<cpu_set_t> &places) {
  auto *countPlaces =
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  auto *countCores =
      reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  auto *listCores = reinterpret_cast<void (*)(int, int *)>(
      dlsym(library, "omp_get_place_proc_ids"));
  if (countPlaces == nullptr || countCores == nullptr || listCores == nullptr)
    return;
  for (int place = 0; place < countPlaces(); ++place) {
    std::vector<int> cores(countCores(place));
    listCores(place, cores.data());
    cpu_set_t &set = places.emplace_back();
    for (int core : cores)
      CPU_SET(core, &set);
  }
}

static std::vector<cpu_set_t> findOpenMPPlaces() {
  constexpr std::array binders{"OMP_PROC_BIND", "OMP_PLACES",
                               "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  std::vector<cpu_set_t> places;
  // Asking starts up a runtime that nobody may have used yet.
  if (std::ranges::none_of(binders, std::getenv))
    return places;
  for (const std::string &path : findOpenMPLibraries())
    if (void *library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      addPlaces(library, places);
      dlclose(library);
    }
  return places;
}

Cores Cores::ofProcess() {
  Cores cores;
  sched_getaffinity(0, sizeof(cores.set), &cores.set);
  std::vector<cpu_set_t> places = findOpenMPPlaces();
  if (std::ranges::any_of(places, [&](const cpu_set_t &place) {
        return CPU_EQUAL(&place, &cores.set);
      }))
    for (const cpu_set_t &place : places)
      CPU_OR(&cores.set, &cores.set, &place);
  return cores;
}

int64_t Cores::count() const {
  int64_t known = CPU_COUNT(&set);
  return known > 0 ? known : std::thread::hardware_concurrency();
}

void Cores::adopt() const { sched_setaffinity(0, sizeof(set), &set); }

int64_t cacheBytes([[maybe_unused]] int level) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return std::max(
      sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE), 0L);
#else
  return 0;
#endif
}

int currentCore() { return sched_getcpu(); }

void leaveCore(int core, int least) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core ||
      sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
      CPU_COUNT(&allowed) < least)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

} // namespace fractile::runtime::os
