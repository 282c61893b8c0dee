//===- IndexRanges.h - How large each index may grow ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_INDEXRANGES_H
#define FRACTILE_COMPILER_ANALYSIS_INDEXRANGES_H

#include "mlir/IR/Operation.h"

namespace fractile {

/// Follows the magnitude of indices through a kernel. Unlike Bounds.h it takes
/// any IR, and so can show that those proofs will not overflow.
class IndexRanges {
public:
  /// Leaves room for the compiler's own sums of indices.
  static constexpr double kMaxIndex = 0x1p61;

  /// Keeps the analyses' recursion within a small stack.
  static constexpr int kMaxChain = 200;

  struct Facts {
    /// The most that an index can be, in either direction.
    double magnitude = 0;
    /// The longest chain of sums, products or views behind the value. The
    /// analyses stop at any other op.
    int chain = 0;
    /// Whether it depends on a size or a number that the call supplies.
    bool varies = false;
    /// Whether `magnitude` holds only if a run-time check says so.
    bool needsCheck = false;

    bool isInRange() const {
      return magnitude <= kMaxIndex && chain <= kMaxChain;
    }
  };

  /// Takes the next op, outer ones first, and gives the facts of its result.
  Facts add(mlir::Operation *op);

private:
  llvm::DenseMap<mlir::Value, Facts> facts;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_INDEXRANGES_H
