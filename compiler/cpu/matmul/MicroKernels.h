//===- MicroKernels.h - Generates micro-kernels -----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_MICROKERNELS_H
#define FRACTILE_COMPILER_CPU_MATMUL_MICROKERNELS_H

#include "dialect/cpu/Cpu.h"

namespace fractile {

/// Builds before `mma` the loops that do its work.
void buildMicroKernels(cpu::MmaOp mma);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_MATMUL_MICROKERNELS_H
