//===- Scales.h - Operands that are integers times scales -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_SCALES_H
#define FRACTILE_COMPILER_CPU_MATMUL_SCALES_H

#include "compiler/analysis/Access.h"

namespace fractile {

/// `float(codes) * scales`, where the scales change only from group to group
/// along K.
struct ScaledBytes {
  mlir::Value codes, scales;

  static std::optional<ScaledBytes> of(mlir::Value lhs);
};

/// `(float(words >> shifts & mask) - zero) * scales`, where a word holds the
/// codes of several neighbours along K. That is how `ft.Quantized` is read.
struct ScaledCodes {
  mlir::Value words, scales;
  /// The zero points: a tile, or else one number.
  mlir::Value zeros = {};
  double zero = 0;
  int64_t bits = 0;
  /// Where each code of a word is.
  llvm::SmallVector<int64_t, 8> shifts = {};

  static std::optional<ScaledCodes> of(mlir::Value rhs);

  /// Whether each four neighbours are in the four bytes of a word, in order.
  bool areInBytes() const;
};

/// All of `tile` is the same within each aligned group of this many along
/// `axis`.
int64_t repeatOf(mlir::Value tile, unsigned axis);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_MATMUL_SCALES_H
