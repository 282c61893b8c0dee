//===- Halves.h - Shares statements between a block's two vector cores ----===//

#ifndef FRACTILE_COMPILER_CUBE_ASSIGN_HALVES_H
#define FRACTILE_COMPILER_CUBE_ASSIGN_HALVES_H

#include "dialect/cube/Cube.h"

namespace fractile {

/// Gives each vector core half of every statement in the task's vector regions.
/// The two have no flag between them, so statements that share a tile are cut
/// alike, or else left whole to the first.
void splitBetweenHalves(cube::TaskOp task);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_ASSIGN_HALVES_H
