//===- Rings.h - The slots that buffers take in turn ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_SCHEDULE_RINGS_H
#define FRACTILE_COMPILER_CUBE_SCHEDULE_RINGS_H

#include "compiler/cube/Chips.h"
#include "compiler/cube/schedule/Trips.h"

namespace fractile {

/// Slots of one size, and the trips that take them one after another. It has
/// one set of flags.
struct Ring {
  llvm::SmallVector<Trip, 1> trips;
  int64_t slots = 1;
  /// Whether it is all within one core's program, where others may share it.
  bool isLocal = false;

  bool isOnChip() const {
    return llvm::isa<cube::BufferType>(trips.front().places.front().getType());
  }

  /// What one slot takes.
  int64_t bytesIn(cube::Space space) const;
};

/// Groups the trips into rings, and gives each buffer on the chip its address.
/// A ring has two slots where that fits, so that one is filled while the other
/// is used, and more where it spans the stages of a pipeline.
std::vector<Ring> layOut(cube::PhaseOp phase, const Traffic &traffic);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_SCHEDULE_RINGS_H
