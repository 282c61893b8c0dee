//===- Cores.h - The cores that threads run on ------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_CORES_H
#define FRACTILE_RUNTIME_OS_CORES_H

#include <cstdint>
#include <sched.h>

namespace fractile::runtime::os {

class Cores {
public:
  /// Those that this thread may run on. If OpenMP has bound it to one of its
  /// places, as it does on loading under OMP_PROC_BIND, those of all places.
  static Cores ofProcess();

  int64_t count() const;

  /// Lets this thread run on them, and no others.
  void adopt() const;

private:
  /// Empty if the system does not say.
  cpu_set_t set{};
};

/// The bytes of a core's data cache at level 1 or 2; 0 if the system does not
/// say.
int64_t cacheBytes(int level);

/// The core that this thread is on, or -1.
int currentCore();

/// Moves this thread off `core`, if it is there and may use `least` cores.
void leaveCore(int core, int least);

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_CORES_H
