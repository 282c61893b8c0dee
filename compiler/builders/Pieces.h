//===- Pieces.h - The plain pieces of an unfolded tile ----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_PIECES_H
#define FRACTILE_COMPILER_BUILDERS_PIECES_H

#include "compiler/builders/IndexMap.h"

namespace fractile {

/// What a piece covers of one axis: the values of one digit, while the others
/// stay fixed.
struct Stretch {
  /// None if a piece has a single element along the axis.
  std::optional<size_t> digit;
  /// The most elements, and the distance between them along the axis.
  int64_t length = 1;
  int64_t weight = 1;
  /// The distance between them in memory, in elements; 0 if it is large.
  int64_t pitch = 0;
};

/// The stretches that give the longest pieces and runs. No two move along one
/// axis of the source, so a piece is a view, clipped on each axis by itself.
llvm::SmallVector<Stretch, 4> chooseStretches(const IndexMap &map);

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_PIECES_H
