//===- Library.h - What an exported library's own C calls ---------*- C -*-===//
//
// Both sides come from one build, so none of this is part of the ABI.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_EXPORT_LIBRARY_H
#define FRACTILE_RUNTIME_EXPORT_LIBRARY_H

#include "runtime/export/fractile_model.h"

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
struct FractileLauncher;
extern const struct FractileLauncher kFractileOnCpu, kFractileOnCube;

fractile_status fractileCall(const struct FractileKernel *kernel,
                             const struct FractileLauncher *launcher,
                             const fractile_tensor *arguments,
                             fractile_tensor *results);

struct FractileModel {
  const struct FractileKernel *kernels;
  uint64_t kernelCount;
  const struct FractileLauncher *launcher;
  /// An encoded `Schedule`, and then an encoded `Contents`.
  const char *plan;
  uint64_t planBytes;
};

fractile_status fractileOpen(const struct FractileModel *model,
                             const char *path, fractile_weights **weights);
void fractileClose(fractile_weights *weights);
fractile_status fractileStart(fractile_weights *weights,
                              fractile_session **session);
void fractileEnd(fractile_session *session);
fractile_status fractileCallModel(fractile_session *session,
                                  const fractile_tensor *arguments,
                                  fractile_tensor *results, double *seconds);
void fractileReset(fractile_session *session);

const fractile_fault *fractileFault(void);
void fractileSetThreads(int threads);

#ifdef __cplusplus
}
#endif

#endif // FRACTILE_RUNTIME_EXPORT_LIBRARY_H
