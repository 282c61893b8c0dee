//===- SharedLoops.h - The loops that the cores share -----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_SHAREDLOOPS_H
#define FRACTILE_COMPILER_CUBE_PLAN_SHAREDLOOPS_H

#include "dialect/tile/Tile.h"

namespace fractile {

/// The parallel loops, innermost first, that do nothing but `statement`. The
/// cores share their iterations along with the statement's own tiles.
llvm::SmallVector<tile::LoopOp> loopsSharedWith(tile::StatementOp statement);

/// An estimate of the iterations of one loop, and of all those.
int64_t tripsOf(tile::LoopOp loop);
int64_t repeatsOf(tile::StatementOp statement);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_SHAREDLOOPS_H
