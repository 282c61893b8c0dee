//===- Ranges.h - The values that a tile of integers may hold ---*- C++ -*-===//

#ifndef FRACTILE_COMPILER_ANALYSIS_RANGES_H
#define FRACTILE_COMPILER_ANALYSIS_RANGES_H

#include "dialect/tile/Tile.h"
#include "llvm/IR/ConstantRange.h"

namespace fractile {

/// From the types and the maps that give it, in the bits of its own type. The
/// tiles in `written` may hold anything.
llvm::ConstantRange rangeOf(mlir::Value tile,
                            const llvm::DenseSet<mlir::Value> &written);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_RANGES_H
