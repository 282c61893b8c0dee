//===- Spellings.h - How C computes each op ---------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_C_SPELLINGS_H
#define FRACTILE_COMPILER_C_SPELLINGS_H

#include "mlir/IR/Operation.h"
#include <optional>
#include <string>

namespace fractile {

/// An op that works lane by lane. In its formulas `$a`, `$b` and `$c` are the
/// operands, `$A` and `$B` the same as signed numbers, `$T` the result's type,
/// `$S` the signed one of its width, `$M` one less than its bits, and `$f` the
/// suffix of its functions in libm. Integers are held unsigned, so that they
/// wrap.
struct Spelling {
  std::string name;
  /// For a scalar, or one lane.
  std::string lane;
  /// For GNU vectors; empty if they have no such operator.
  std::string whole;
};

std::optional<Spelling> spellingOf(mlir::Operation *op);

/// C's operator for a comparison of integers.
llvm::StringRef operatorOf(mlir::Operation *comparison);

} // namespace fractile

#endif // FRACTILE_COMPILER_C_SPELLINGS_H
