//===- Datapath.h - The values in one block's buffers -----------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATE_DATAPATH_H
#define FRACTILE_RUNTIME_CUBE_EMULATE_DATAPATH_H

#include "runtime/cube/emulate/VectorUnit.h"

#include <vector>

namespace fractile::runtime::cube {

/// Buffers of the chip's sizes that hold bytes in the chip's order. It trusts
/// that the checker has passed each instruction.
class Datapath {
public:
  explicit Datapath(const Chip &chip);

  /// Sets the first `bytes` of each buffer to NaNs, as a new core finds them.
  void poison(const BySpace<int64_t> &bytes);

  /// Each member of a block has a UB of its own.
  void useUbOf(size_t member) { ub = ubs[member].data(); }

  void execute(const Copy &copy);
  void execute(const Unfold &unfold);
  void execute(const Fill &fill);
  void execute(const Mmad &mmad);

  template <typename VectorInstruction>
  void execute(const VectorInstruction &instruction) {
    vectors.execute(ub, instruction);
  }

private:
  std::byte *baseOf(const Window &window);
  void clear(const Region &region);
  void zeroPadding(const Copy &copy);
  void executeFixpipe(const Copy &copy);
  float tableEntry(const Rows &table, int64_t column);

  BySpace<std::vector<std::byte>> buffers;
  std::array<std::vector<std::byte>, kMembers> ubs;
  std::byte *ub = nullptr;
  VectorUnit vectors;
  /// The operands of an `mmad` as fp32.
  std::vector<float> lhs, rhs;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATE_DATAPATH_H
