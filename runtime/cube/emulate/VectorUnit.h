//===- VectorUnit.h - The vector unit's arithmetic --------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATE_VECTORUNIT_H
#define FRACTILE_RUNTIME_CUBE_EMULATE_VECTORUNIT_H

#include "runtime/cube/isa/Instructions.h"

#include <vector>

namespace fractile::runtime::cube {

/// Works on the bytes of one core's UB, a row at a time.
class VectorUnit {
public:
  static void execute(std::byte *ub, const Iota &iota);
  void execute(std::byte *ub, const Apply &apply);
  void execute(std::byte *ub, const Reduce &reduce);

private:
  /// Room for operands as `float` and as `uint64_t`.
  std::vector<float> floats;
  std::vector<uint64_t> integers;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATE_VECTORUNIT_H
