//===- Rehearse.h - Goes through a phase's loops before it starts ---------===//

#ifndef FRACTILE_COMPILER_CUBE_SCHEDULE_REHEARSE_H
#define FRACTILE_COMPILER_CUBE_SCHEDULE_REHEARSE_H

#include "compiler/builders/Rehearsal.h"
#include "dialect/cube/Cube.h"

namespace fractile {

/// Builds a `Rehearsal` before the phase, of all its cores' work at once.
/// `visit` sees a task after what is in it, and a region's ops as its first
/// core does.
void rehearse(
    cube::PhaseOp phase,
    llvm::function_ref<void(Rehearsal &rehearsal, mlir::Operation *op)> visit);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_SCHEDULE_REHEARSE_H
