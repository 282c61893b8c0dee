//===- Flags.h - Orders the pipes and the cores of a block ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_SCHEDULE_FLAGS_H
#define FRACTILE_COMPILER_CUBE_SCHEDULE_FLAGS_H

#include "compiler/cube/schedule/Rings.h"

namespace fractile {

/// Puts a flag at each handover of a ring's buffers, and one more back to the
/// first lane. `slots` has, for the first place of each trip, the slot in use.
///
///                                set free               (before all loops)
///   copy to %a            ->     wait free; copy to %a; set filled
///   mmad %a                      wait filled; mmad %a; set free
///                                wait free              (after all loops)
///
/// Both halves of a pair are in one block, so any number of trips stays
/// balanced.
void insertFlags(cube::PhaseOp phase, llvm::ArrayRef<Ring> rings,
                 const llvm::DenseMap<mlir::Value, mlir::Value> &slots);

/// Holds the op until the earlier work of its pipe is complete.
void insertBarrier(mlir::Operation *op);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_SCHEDULE_FLAGS_H
