//===- Siblings.h - Statements that share one loop nest ---------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_PASSES_SIBLINGS_H
#define FRACTILE_COMPILER_CPU_PASSES_SIBLINGS_H

#include "dialect/tile/Tile.h"

namespace fractile {

/// Neighbours that take their vectors in step. Either their results are woven
/// together in registers, as those of `out[::2] = a` and `out[1::2] = b` are,
/// or they use the same memory, and so go over it once.
struct Siblings {
  /// The first of the statements, with any that go with it.
  static Siblings startOf(llvm::ArrayRef<tile::StatementOp> all);

  llvm::SmallVector<tile::StatementOp> statements;
  /// That of their vectors.
  unsigned axis = 0;
  /// Whether each steps over one element of all the others.
  bool areWoven = false;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_PASSES_SIBLINGS_H
