//===- Targets.h - The names of targets -------------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_TARGETS_H
#define FRACTILE_COMPILER_TRANSFORMS_TARGETS_H

#include "compiler/cpu/CpuTarget.h"
#include "runtime/cube/Chip.h"

namespace fractile {

/// The target's chip or vector instructions, or why there is no such target.
inline llvm::Expected<std::string> describeTargetNamed(llvm::StringRef name) {
  if (const runtime::cube::Chip *chip = runtime::cube::findChip(name))
    return std::string(chip->name);
  llvm::Expected<const CpuTarget &> cpu = CpuTarget::get(name);
  if (cpu)
    return cpu->isa.name.str();
  std::string choices = toString(cpu.takeError());
  for (const runtime::cube::Chip &chip : runtime::cube::kChips)
    choices += ", or 'cube:" + std::string(chip.name) + "'";
  return llvm::createStringError(choices);
}

} // namespace fractile

#endif // FRACTILE_COMPILER_TRANSFORMS_TARGETS_H
