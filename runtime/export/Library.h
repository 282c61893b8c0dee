//===- Library.h - What an exported library's own C calls ---------*- C -*-===//
//
// Both sides come from one build, so none of this is part of the ABI.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_EXPORT_LIBRARY_H
#define FRACTILE_RUNTIME_EXPORT_LIBRARY_H

#include "runtime/export/fractile.h"

#ifdef __cplusplus
extern "C" {
#endif

struct FractileKernel {
  void (*entry)(void);
  const char *target;
  /// LLVM's names, each followed by a comma.
  const char *features;
  /// An encoded `Signature`.
  const char *signature;
  uint64_t signatureBytes;
};

/// A library uses one of these, so the emulator is linked only where needed.
fractile_status fractileCallOnCpu(const struct FractileKernel *kernel,
                                  const fractile_tensor *arguments,
                                  fractile_tensor *results);
fractile_status fractileCallOnCube(const struct FractileKernel *kernel,
                                   const fractile_tensor *arguments,
                                   fractile_tensor *results);

const fractile_fault *fractileFault(void);
void fractileSetThreads(int threads);

#ifdef __cplusplus
}
#endif

#endif // FRACTILE_RUNTIME_EXPORT_LIBRARY_H
