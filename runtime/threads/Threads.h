//===- Threads.h - How many threads, and whose ------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_THREADS_THREADS_H
#define FRACTILE_RUNTIME_THREADS_THREADS_H

namespace fractile::runtime {

inline constexpr int kMaxThreads = 1024;

/// The last `setNumThreads`, else FRACTILE_NUM_THREADS, else OMP_NUM_THREADS,
/// else the cores that this process may use.
int getNumThreads();

/// `threads` is from 1 to `kMaxThreads`, or 0 for the default.
void setNumThreads(int threads);

/// A function that threads run together. It claims work from shared state until
/// none is left, so it is right however many of them turn up.
using TeamFunction = void (*)(void *state);

/// Runs `function` on this thread and on up to `threads - 1` others, and
/// returns when all have left it. The others take this one's floating-point
/// mode meanwhile. They are fewer if the process has no room for them.
void runOnTeam(int threads, TeamFunction function, void *state);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_THREADS_THREADS_H
