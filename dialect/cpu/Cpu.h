//===- Cpu.h - The cpu dialect ----------------------------------*- C++ -*-===//

#ifndef FRACTILE_DIALECT_CPU_CPU_H
#define FRACTILE_DIALECT_CPU_CPU_H

#include "dialect/tile/Tile.h"

#include "dialect/cpu/CpuDialect.h.inc"
#include "dialect/cpu/CpuEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/cpu/CpuAttrs.h.inc"

#define GET_OP_CLASSES
#include "dialect/cpu/CpuOps.h.inc"

namespace fractile::cpu {

/// Null until `cpu-plan-matmuls` has run.
inline PlanAttr planOf(tile::MatmulOp matmul) {
  return llvm::dyn_cast_if_present<PlanAttr>(matmul.getPlanAttr());
}

} // namespace fractile::cpu

#endif // FRACTILE_DIALECT_CPU_CPU_H
