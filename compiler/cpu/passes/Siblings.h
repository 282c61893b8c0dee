//===- Siblings.h - Statements that write alternate elements ----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_PASSES_SIBLINGS_H
#define FRACTILE_COMPILER_CPU_PASSES_SIBLINGS_H

#include "dialect/tile/Tile.h"

namespace fractile {

/// Neighbours whose results are woven together in registers, as those of
/// `out[::2] = a` and `out[1::2] = b` are.
struct Siblings {
  /// The first of the statements, with any that go with it.
  static Siblings startOf(llvm::ArrayRef<tile::StatementOp> all);

  llvm::SmallVector<tile::StatementOp> statements;
  /// Along it, each steps over one element of all the others.
  unsigned axis = 0;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_PASSES_SIBLINGS_H
