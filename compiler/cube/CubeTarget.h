//===- CubeTarget.h - The chip that a module is compiled for ----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_CUBETARGET_H
#define FRACTILE_COMPILER_CUBE_CUBETARGET_H

#include "dialect/cube/Cube.h"
#include "runtime/cube/Chip.h"

#include "mlir/IR/BuiltinOps.h"

namespace fractile {

using runtime::cube::Chip;

/// The chip of the module around `op`; the default one if it names none.
inline const Chip &chipOf(mlir::Operation *op) {
  while (op->getParentOp() != nullptr)
    op = op->getParentOp();
  auto name =
      op->getAttrOfType<mlir::StringAttr>(tile::TileDialect::kTargetAttr);
  const Chip *chip = name ? runtime::cube::findChip(name.getValue()) : nullptr;
  return chip != nullptr ? *chip : runtime::cube::kChips.front();
}

/// The dialect's enums are numbered as the runtime's.
inline runtime::cube::Space toRuntime(cube::Space space) {
  return static_cast<runtime::cube::Space>(space);
}

inline llvm::StringRef nameOf(cube::Space space) {
  return runtime::cube::kSpaceNames[toRuntime(space)];
}

/// On a move: it adds its matmul's partial sums to the destination.
inline constexpr llvm::StringLiteral kAddsAttr = "cube.adds";

/// On an unscheduled phase: its tiling turned double buffering off.
inline constexpr llvm::StringLiteral kOneSlotAttr = "cube.one_slot";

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

#endif // FRACTILE_COMPILER_CUBE_CUBETARGET_H
