//===- Cycles.h - Rough times of statements and loops -----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_PASSES_CYCLES_H
#define FRACTILE_COMPILER_CPU_PASSES_CYCLES_H

#include "compiler/target/Machine.h"
#include "dialect/tile/Tile.h"
#include "runtime/threads/Partition.h"

namespace fractile {

inline constexpr double kWorthThreads = 2 * runtime::kWakeCost;
/// The cycles to bring one vector in from a distant cache.
inline constexpr double kFetchCycles = 6;

/// The cycles that one element of the statement's result takes.
double elementCycles(tile::StatementOp statement, const VectorIsa &isa);

double cyclesOf(mlir::Operation *op, const VectorIsa &isa);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_PASSES_CYCLES_H
