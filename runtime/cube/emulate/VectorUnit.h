//===- VectorUnit.h - The vector unit's arithmetic --------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATE_VECTORUNIT_H
#define FRACTILE_RUNTIME_CUBE_EMULATE_VECTORUNIT_H

#include "runtime/cube/isa/Instructions.h"

namespace fractile::runtime::cube {

/// Each works on the bytes of one core's UB.
void compute(std::byte *ub, const Iota &iota);
void compute(std::byte *ub, const Apply &apply);
void compute(std::byte *ub, const Reduce &reduce);

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATE_VECTORUNIT_H
