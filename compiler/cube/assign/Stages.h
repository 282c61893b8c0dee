//===- Stages.h - How far each statement of a task may run behind ---------===//

#ifndef FRACTILE_COMPILER_CUBE_ASSIGN_STAGES_H
#define FRACTILE_COMPILER_CUBE_ASSIGN_STAGES_H

#include "compiler/analysis/Group.h"
#include "dialect/cube/Cube.h"

namespace fractile {

/// The kind of core that runs a split statement.
cube::Unit unitOf(tile::StatementOp statement);

/// The tiles from outside the task that it writes, and uses more than once.
llvm::SmallVector<mlir::Value> orderedRootsOf(cube::TaskOp task,
                                              const Group &group);

/// For each statement, how often its data has come back from the vector cores
/// to the cube core. A higher level can run some iterations later, so that the
/// cube core need not wait. All are 0 if some dependence forbids that.
llvm::DenseMap<mlir::Operation *, int64_t> levelsOf(cube::TaskOp task,
                                                    const Group &group);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_ASSIGN_STAGES_H
