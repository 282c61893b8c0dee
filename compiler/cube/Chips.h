//===- Chips.h - The chip that a module is compiled for ---------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_CHIPS_H
#define FRACTILE_COMPILER_CUBE_CHIPS_H

#include "compiler/target/Target.h"
#include "dialect/cube/Cube.h"
#include "runtime/cube/isa/Chip.h"

namespace fractile {

using runtime::cube::Chip;

/// The chip of the module around `op`; the default one if it names none.
inline const Chip &chipOf(mlir::Operation *op) {
  const Chip *chip = runtime::cube::findChip(targetNameOf(op));
  return chip != nullptr ? *chip : runtime::cube::kChips.front();
}

inline llvm::StringRef nameOf(cube::Space space) {
  return runtime::cube::kSpaceNames[toRuntime(space)];
}

inline bool hasPath(const Chip &chip, cube::Space from, cube::Space to) {
  return chip.rates[toRuntime(from)][toRuntime(to)] > 0;
}

inline int64_t coresInBlock(const Chip &chip, cube::Unit unit) {
  return unit == cube::Unit::Vector ? chip.halves() : 1;
}

/// Whether the chip's `mmad` takes operands of these types, in this order.
inline bool canMultiply(const Chip &chip, mlir::Type lhs, mlir::Type rhs) {
  return lhs.isInteger() ? chip.takesEverySign || lhs.isUnsignedInteger() ||
                               !rhs.isUnsignedInteger()
                         : chip.takesEveryFloat || lhs.isF16();
}

/// The type that an operand has in L0. Floats that differ are widened to fp32.
inline mlir::Type typeInL0(tile::MatmulOp matmul, mlir::Value operand) {
  mlir::Type type = tile::typeOf(operand).getElementType();
  bool agree = matmul.getLhs().getType().getElementType() ==
               matmul.getRhs().getType().getElementType();
  return agree || type.isInteger()
             ? type
             : mlir::Float32Type::get(matmul.getContext());
}

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_CHIPS_H
