//===- Costs.h - How long one instruction holds its pipe --------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_COSTS_H
#define FRACTILE_RUNTIME_CUBE_TIMING_COSTS_H

#include "runtime/cube/isa/Instructions.h"

namespace fractile::runtime::cube {

inline constexpr double kLaunchSeconds = 5e-6;
inline constexpr double kPhaseBarrierCycles = 1000;
/// From the set of a cross-core flag to its wait.
inline constexpr double kCrossFlagCycles = 200;

/// The least that a transfer takes if it turns ND into fractals.
inline constexpr double kConvertingFloor = 800;
inline constexpr double kVectorStartCycles = 35;
inline constexpr double kRepeatBytes = 256;

/// The least that a transfer from or to GM takes.
double latencyOf(Space from, Space to, double bytes);

/// What an `mmad` takes beyond its cycles below, if its pipe was idle.
inline constexpr double kMmadStartCycles = 21;

/// Cycles, given that GM's data is in L2.
double cyclesOf(const Chip &chip, const Copy &copy);
double cyclesOf(const Chip &chip, const Unfold &unfold);
double cyclesOf(const Chip &chip, const Fill &fill);
double cyclesOf(const Chip &chip, const Iota &iota);
double cyclesOf(const Chip &chip, const Apply &apply);
double cyclesOf(const Chip &chip, const Reduce &reduce);
double cyclesOf(const Chip &chip, const Mmad &mmad);

/// What its multiplications take with no padding and no gaps.
double cyclesAtPeak(const Mmad &mmad);

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_COSTS_H
