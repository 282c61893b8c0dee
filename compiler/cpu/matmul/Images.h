//===- Images.h - Windows that are read in place ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_IMAGES_H
#define FRACTILE_COMPILER_CPU_MATMUL_IMAGES_H

#include "compiler/builders/IndexMap.h"

namespace fractile {

/// A left operand that is an unfold, which a micro-kernel can read in its
/// source.
struct Image {
  /// The elements along K whose distances from the first are the same in every
  /// such run.
  int64_t unit;
  /// The elements of the copy that it needs first, to be padded or widened; 0
  /// if none.
  int64_t copied;
  /// The elements that the windows cover.
  double reach = 0;
  /// From one step along K to the next.
  int64_t stepBytes = 0;

  static std::optional<Image> of(IndexBuilder &builder, mlir::Value tile,
                                 unsigned kAxis);
};

/// The steps of a unit that one trip of a loop takes.
int64_t unrolledSteps(int64_t unit);

/// Makes that copy, and has the statement's left operand read it.
void copyImage(tile::StatementOp statement);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_MATMUL_IMAGES_H
