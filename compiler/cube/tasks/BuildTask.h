//===- BuildTask.h - Builds the loops over a group's blocks -----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_TASKS_BUILDTASK_H
#define FRACTILE_COMPILER_CUBE_TASKS_BUILDTASK_H

#include "compiler/cube/tasks/Estimates.h"

namespace fractile {

/// A group that is to run as one phase.
struct Task {
  Group group;
  llvm::SmallVector<Cut> cuts;
  /// As in `Estimates::Blocking`, unless a tiling forced them.
  llvm::SmallVector<int64_t> heights;
  /// The parallel loops around it, innermost first.
  llvm::SmallVector<tile::LoopOp> loops = {};
  bool isForced = false;
};

/// Moves the group into a `cube.task`, within a loop for each axis that is cut.
void buildTask(const Task &task, Estimates &estimates);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_TASKS_BUILDTASK_H
