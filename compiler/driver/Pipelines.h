//===- Pipelines.h - The order of the passes --------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_PIPELINES_H
#define FRACTILE_COMPILER_DRIVER_PIPELINES_H

#include "compiler/target/Target.h"

namespace fractile {

/// Adds the passes that take a verified kernel to `stage`.
void buildPipeline(mlir::OpPassManager &passes, llvm::StringRef target,
                   Stage stage, Survey *survey = nullptr);

/// Makes every pass and pipeline available on a command line.
void registerPassesAndPipelines();

void registerDialects(mlir::DialectRegistry &registry);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_PIPELINES_H
