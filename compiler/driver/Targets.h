//===- Targets.h - The list of targets --------------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_TARGETS_H
#define FRACTILE_COMPILER_DRIVER_TARGETS_H

#include "compiler/target/Target.h"

namespace fractile {

llvm::ArrayRef<const TargetFamily *> targetFamilies();

/// The target lives for good.
llvm::Expected<const Target &> findTarget(llvm::StringRef name);

/// Gives a name to a target that no family has, unless the name is in use.
void addTarget(llvm::StringRef name, std::unique_ptr<Target> target);

/// Registers their dialects, and lets passes find them.
void registerTargets(mlir::DialectRegistry &registry);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_TARGETS_H
