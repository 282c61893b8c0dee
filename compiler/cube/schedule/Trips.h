//===- Trips.h - How each buffer passes from pipe to pipe -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_SCHEDULE_TRIPS_H
#define FRACTILE_COMPILER_CUBE_SCHEDULE_TRIPS_H

#include "compiler/cube/assign/Packing.h"
#include "dialect/cube/Cube.h"
#include "llvm/ADT/SetVector.h"

namespace fractile {

/// A pipe of one kind of core.
struct Lane {
  cube::Unit unit;
  cube::Pipe pipe;
  auto operator<=>(const Lane &) const = default;
};

/// A stretch of a program in which one lane has a buffer. It may also be a loop
/// or a condition within which the buffer goes round: one lane hands it in, and
/// another has it afterwards.
struct Turn {
  Lane entry;
  Lane exit;
  mlir::Operation *first;
  mlir::Operation *last;
  int64_t leastLag;
  int64_t mostLag;
};

using Turns = llvm::SmallVector<Turn, 2>;

/// The life of some buffers within the block that defines them.
struct Trip {
  /// Results of `cube.alloc`, or one tile in GM.
  llvm::SmallVector<mlir::Value, 2> places;
  mlir::Block *block;
  Turns turns;
  /// The loops and conditions within which they pass between lanes.
  llvm::SmallVector<std::pair<mlir::Operation *, Turns>, 0> rounds;

  bool hasOneLane() const { return turns.size() == 1 && rounds.empty(); }
  bool crossesCores() const;
  /// How many iterations of a pipeline it spans, less one.
  int64_t lagSpan() const;
};

/// What a phase's program needs ordered. It knows only each op's pipe and
/// memory effects.
class Traffic {
public:
  static mlir::FailureOr<Traffic> of(cube::PhaseOp phase);

  /// Widens `into` to cover `trip`, if they are alike and their turns stay
  /// apart.
  bool merge(Trip &into, const Trip &trip) const;

  Life lifeOf(const Trip &trip) const;

  std::vector<Trip> trips;
  /// The ops that must wait for earlier work of their own pipe.
  llvm::SetVector<mlir::Operation *> conflicts;

private:
  /// The positions at which each op begins and ends.
  llvm::DenseMap<mlir::Operation *, std::pair<int64_t, int64_t>> positions;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_SCHEDULE_TRIPS_H
