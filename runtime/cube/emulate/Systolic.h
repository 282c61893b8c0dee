//===- Systolic.h - The cube's arithmetic on the host's vectors -*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATE_SYSTOLIC_H
#define FRACTILE_RUNTIME_CUBE_EMULATE_SYSTOLIC_H

#include "runtime/cube/isa/Instructions.h"

namespace fractile::runtime::cube {

/// Widens an input fractal of 16 x K0 and stores it as K0 x 16.
void unpackFractal(const std::byte *fractal, DType dtype, float *unpacked);

/// Sets or adds to one accumulator fractal, summing in increasing k. Each
/// operand is `k` groups of 16.
void multiplyFractal(const float *lhs, const float *rhs, int64_t k,
                     std::byte *fractal, bool accumulate);

/// The same for `i32` sums of 8-bit operands. It is exact, and wraps.
void multiplyIntegerFractal(const float *lhs, const float *rhs, int64_t k,
                            std::byte *fractal, bool accumulate);

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATE_SYSTOLIC_H
