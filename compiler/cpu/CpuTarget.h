//===- CpuTarget.h - The targets "cpu" and "cpu:<name>" ---------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_CPUTARGET_H
#define FRACTILE_COMPILER_CPU_CPUTARGET_H

#include "compiler/target/Target.h"

namespace fractile {

extern const TargetFamily kCpuFamily;

std::unique_ptr<Target> createCpuTarget(Machine machine,
                                        SourcePrinter printSource = nullptr);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_CPUTARGET_H
