//===- Bounds.h - What can be proved about an index -------------*- C++ -*-===//
//
// Clamped slices make nearly every size a minimum or a maximum, and proofs
// about them go by cases. Upstream's ValueBounds bounds a minimum from one side
// only, and its Presburger solver would take most of the compile time.
//
// All of this assumes that index arithmetic does not overflow, which
// `tile-verify-kernel` ensures.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_ANALYSIS_BOUNDS_H
#define FRACTILE_COMPILER_ANALYSIS_BOUNDS_H

#include "compiler/analysis/LinearForm.h"

namespace fractile {

/// Bounds that hold wherever the form's atoms are defined.
std::optional<int64_t> lowerBound(const LinearForm &form);
std::optional<int64_t> upperBound(const LinearForm &form);

/// For estimates: the upper bound, or else a size that is neither small nor
/// huge.
template <typename T = int64_t>
T guessSize(const LinearForm &size) {
  return static_cast<T>(upperBound(size).value_or(1024));
}

bool provablyAtMost(const LinearForm &a, const LinearForm &b);

/// A number that always divides the form; 0 for the form 0.
int64_t knownDivisor(const LinearForm &form);

/// What `size` equals whenever it is positive: `max(x, 0)` is then `x`.
LinearForm whenPositive(const LinearForm &size);

/// Forms whose minimum is `form`.
llvm::SmallVector<LinearForm, 2> minimumOperands(const LinearForm &form);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_BOUNDS_H
