//===- Alignment.h - When a reshape can be a view ---------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_ALIGNMENT_H
#define FRACTILE_COMPILER_ANALYSIS_ALIGNMENT_H

#include "compiler/analysis/Access.h"

namespace fractile {

/// The attributes of a `tile.reshape` that aliases its source.
struct Alignment {
  llvm::SmallVector<int64_t> along;
  llvm::SmallVector<int64_t> repeats;
  /// Whether NumPy could not have made this view.
  bool isBeyondNumPy = false;
};

/// How the axes of the shape `to` step along those of `source`, if they can.
std::optional<Alignment> align(const Access &source, Forms to);

/// Whether the source is a whole row-major buffer, whatever its sizes.
bool isDense(const Access &source);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_ALIGNMENT_H
