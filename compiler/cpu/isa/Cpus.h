//===- Cpus.h - CPUs and their vector instructions, as data -----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_ISA_CPUS_H
#define FRACTILE_COMPILER_CPU_ISA_CPUS_H

#include "compiler/target/Machine.h"

#include <optional>

namespace fractile {

const Machine &hostMachine();

/// The x86-64 or AArch64 CPU that LLVM knows by this name.
std::optional<Machine> findMachine(llvm::StringRef cpu);

/// The host, with the tiles and vectors of `isa`, which LLVM splits into
/// whatever the host has.
Machine imitateOnHost(const VectorIsa &isa);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_ISA_CPUS_H
