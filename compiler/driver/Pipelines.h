//===- Pipelines.h - The order of the passes --------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_PIPELINES_H
#define FRACTILE_COMPILER_DRIVER_PIPELINES_H

#include "llvm/ADT/StringRef.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace fractile {

/// How far a pipeline goes. Each stage includes those before it.
enum class Stage {
  /// Checked, fused and proved; the same for every target.
  Prepared,
  /// Planned, shared among threads and cut into blocks.
  Tiled,
  /// With operands packed; on the cube, with slots, addresses and flags.
  Layout,
  /// Loops over vectors and addresses, or over the cube's instructions.
  Vector,
  /// The LLVM dialect.
  Lowered
};

/// Adds the passes that take a kernel's `tile` text to `stage`.
void buildPipeline(mlir::OpPassManager &passes, llvm::StringRef target,
                   Stage stage);

/// Makes every pass and pipeline available on a command line.
void registerPassesAndPipelines();

void registerDialects(mlir::DialectRegistry &registry);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_PIPELINES_H
