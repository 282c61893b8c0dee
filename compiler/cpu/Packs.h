//===- Packs.h - The layouts that micro-kernels read ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_PACKS_H
#define FRACTILE_COMPILER_CPU_PACKS_H

#include "compiler/cpu/CpuTarget.h"
#include "compiler/support/TileBuilder.h"

namespace fractile {

/// A buffer of fp32 rows that start on cache lines and spread over the sets.
mlir::Value allocRows(TileBuilder &builder, int64_t rows, int64_t columns);

/// A buffer for up to `k` x `n` of a right operand: panels one register tile
/// wide for the outer scheme, columns that run along K for the dot scheme.
mlir::Value allocRhs(TileBuilder &builder, tile::CpuPlanAttr plan,
                     const VectorIsa &isa, int64_t k, int64_t n);

/// Copies `rhs` into a buffer from `allocRhs`, padding its rows with zeros to
/// whole vectors, and gives the copy.
mlir::Value packRhs(TileBuilder &builder, tile::CpuPlanAttr plan,
                    const VectorIsa &isa, mlir::Value rhs, mlir::Value buffer);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_PACKS_H
