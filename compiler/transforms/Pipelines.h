//===- Pipelines.h - The passes that every target begins with ---*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_PIPELINES_H
#define FRACTILE_COMPILER_TRANSFORMS_PIPELINES_H

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace fractile {

/// From any text to a kernel that the other passes can trust.
void addVerification(mlir::OpPassManager &passes);

/// From a verified kernel to checked, fused and proved statements. A target
/// that regroups them afterwards `explains` for itself. With `mayStop`, a loop
/// that holds a check can still be parallel.
void addFusion(mlir::OpPassManager &passes, bool explains = true,
               bool mayStop = false);

/// From statements to those whose matmuls have two axes, in the order of
/// memory.
void addMatrixForm(mlir::OpPassManager &passes);

} // namespace fractile

#endif // FRACTILE_COMPILER_TRANSFORMS_PIPELINES_H
