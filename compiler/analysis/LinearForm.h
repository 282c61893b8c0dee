//===- LinearForm.h - Indices as sums ---------------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_LINEARFORM_H
#define FRACTILE_COMPILER_ANALYSIS_LINEARFORM_H

#include "mlir/IR/OpDefinition.h"

namespace fractile {

/// Whether `a` is defined before `b`. Both dominate one point.
bool isDefinedBefore(mlir::Value a, mlir::Value b);

inline bool isDefinedIn(mlir::Value value, mlir::Operation *op) {
  return op->isAncestor(value.getParentBlock()->getParentOp());
}

/// A constant plus multiples of atoms: index values that are not themselves
/// sums or multiples, such as loop indices, minima and quotients.
class LinearForm {
public:
  struct Term {
    mlir::Value atom;
    int64_t factor;
    bool operator==(const Term &) const = default;
  };

  LinearForm(int64_t constant = 0) : offset(constant) {}
  static LinearForm of(mlir::OpFoldResult index);
  static LinearForm ofAtom(mlir::Value atom);

  /// In the order of their definition, so outer loops come first.
  llvm::ArrayRef<Term> terms() const { return sum; }
  int64_t constantTerm() const { return offset; }
  std::optional<int64_t> asConstant() const;
  int64_t factorOf(mlir::Value atom) const;

  /// Whether a factor wrapped round. The form then still computes the right
  /// value, but says nothing about bounds.
  bool hasWrapped() const { return wrapped; }

  /// Whether no atom is defined inside `op`.
  bool isInvariantIn(mlir::Operation *op) const;

  LinearForm substitute(mlir::Value atom, const LinearForm &value) const;

  /// Splits into `divisor * quotient + rest`, where the quotient takes each
  /// term that divides exactly.
  std::pair<LinearForm, LinearForm> split(int64_t divisor) const;

  friend LinearForm operator+(const LinearForm &a, const LinearForm &b);
  friend LinearForm operator*(const LinearForm &a, int64_t factor);
  friend LinearForm operator-(const LinearForm &a, const LinearForm &b) {
    return a + b * -1;
  }
  LinearForm &operator+=(const LinearForm &other) {
    return *this = *this + other;
  }
  bool operator==(const LinearForm &) const = default;

private:
  llvm::SmallVector<Term, 3> sum;
  int64_t offset;
  bool wrapped = false;
};

/// A range along one axis.
struct Span {
  LinearForm offset;
  LinearForm size;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_LINEARFORM_H
