//===- OpenMP.h - Borrowing the threads of a loaded OpenMP ------*- C++ -*-===//
//
// PyTorch's OpenMP workers spin for milliseconds after each of its ops, and a
// second pool would fight them for the cores. So kernels run on those workers.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_THREADS_OPENMP_H
#define FRACTILE_RUNTIME_THREADS_OPENMP_H

#include "runtime/threads/Threads.h"

namespace fractile::runtime {

/// Runs `function` on an OpenMP team. Returns false, having run nothing, if the
/// process has no OpenMP runtime or it is unsafe to use. One caller at a time.
bool runOnLoadedOpenMP(int threads, TeamFunction function, void *state);

/// For a caller that is about to start an OpenMP team itself. Gives whether
/// that is safe.
bool prepareOpenMP(int threads);

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_THREADS_OPENMP_H
