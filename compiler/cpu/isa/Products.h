//===- Products.h - How a micro-kernel multiplies ---------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_ISA_PRODUCTS_H
#define FRACTILE_COMPILER_CPU_ISA_PRODUCTS_H

#include "compiler/cpu/isa/Instructions.h"
#include "compiler/vector/VectorBuilder.h"
#include "dialect/cpu/Cpu.h"
#include "llvm/IR/ConstantRange.h"

namespace fractile {

/// An instruction, with the types that it takes two operands in.
struct ProductForm {
  const Instruction *instruction;
  mlir::Type lhs, rhs;

  /// Unless it cannot take them. Where bytes have the wrong signs, the left
  /// ones get the other type, and must be shifted by 128.
  static std::optional<ProductForm> of(const Instruction &instruction,
                                       mlir::Type lhs, mlir::Type rhs);

  /// That of a plan, for operands that may be packed already.
  static ProductForm of(cpu::PlanAttr plan, mlir::Value lhs, mlir::Value rhs,
                        const VectorIsa &isa);

  int64_t group() const { return instruction->group(); }
  /// The elements along K that one instruction takes.
  int64_t depth() const { return group() * instruction->side; }
  mlir::Type sumType() const;

  bool shifts(mlir::Type given) const {
    return lhs.isInteger(8) && lhs != given;
  }

  /// Whether no step saturates, for bytes in these ranges and in its own types.
  bool isExact(const llvm::ConstantRange &left,
               const llvm::ConstantRange &right) const;

  /// `sum`, plus the products of the elements in each lane.
  mlir::Value multiplyAdd(VectorBuilder &builder, mlir::Value left,
                          mlir::Value right, mlir::Value sum) const;

  /// Whether it first gives 16-bit sums, which may be added up before they are
  /// widened where they are known to be small.
  bool hasNarrowSums(const VectorIsa &isa) const;
  mlir::Value narrowSums(VectorBuilder &builder, mlir::Value left,
                         mlir::Value right) const;
  static mlir::Value widen(VectorBuilder &builder, mlir::Value narrow);

  /// Whether the instruction takes the right operand first.
  bool isSwapped() const {
    return instruction->factors == Factors::Mixed && rhs.isUnsignedInteger();
  }

private:
  mlir::Value imitate(VectorBuilder &builder, mlir::Value left,
                      mlir::Value right, mlir::Value sum) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_ISA_PRODUCTS_H
