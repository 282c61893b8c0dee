//===- Products.h - How a micro-kernel multiplies ---------------*- C++ -*-===//
//
// On x86, 8-bit integers are widened to 16-bit pairs for `pmaddwd`, since the
// byte instruction `pmaddubsw` saturates. LLVM joins that and its add into
// VNNI's `vpdpwssd` where there is one. VNNI's byte instruction, `vpdpbusd`,
// does not saturate, but is not used. Arm's `sdot` and `udot` take four bytes
// of one sign.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_CPU_ISA_PRODUCTS_H
#define FRACTILE_COMPILER_CPU_ISA_PRODUCTS_H

#include "compiler/vector/VectorBuilder.h"
#include "dialect/cpu/Cpu.h"

namespace fractile {

/// The elements that one multiply-add takes. Each 32-bit lane holds `group` of
/// them, which are neighbours along K.
struct ProductForm {
  mlir::Type element;
  int64_t group = 1;

  /// The densest form that the target can multiply exactly. It is also the form
  /// of what has been packed in it.
  static ProductForm of(mlir::Type lhs, mlir::Type rhs, const VectorIsa &isa);

  /// Whether a plan reads groups. A B that is read in place along N comes one
  /// element to a lane.
  static bool isGrouped(cpu::Scheme scheme, cpu::Packing rhs) {
    return scheme == cpu::Scheme::Dot || rhs != cpu::Packing::InPlace;
  }

  /// One element to a lane, which suits any operands of this kind.
  ProductForm ungrouped() const;

  mlir::Type sumType() const { return ungrouped().element; }

  /// `sum`, plus the products of the elements in each lane.
  mlir::Value multiplyAdd(VectorBuilder &builder, mlir::Value lhs,
                          mlir::Value rhs, mlir::Value sum) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_ISA_PRODUCTS_H
