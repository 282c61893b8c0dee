//===- Packs.h - The layouts that micro-kernels read ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_PACKS_H
#define FRACTILE_COMPILER_CPU_MATMUL_PACKS_H

#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/isa/Products.h"

namespace fractile {

/// A buffer of rows that start on cache lines and spread over the sets.
mlir::Value allocRows(StatementBuilder &builder, int64_t rows, int64_t columns,
                      mlir::Type element);

/// The width of the panels that an operand is stored in, as after `ft.prepack`;
/// 0 if it is not.
int64_t panelWidthOf(mlir::Value operand, unsigned kAxis);

/// Gives an op a packed operand, and erases what was computed for the old one.
void replaceOperand(mlir::OpOperand &operand, mlir::Value packed);

/// Packs the right operand of one matmul.
class RhsPacker {
public:
  RhsPacker(StatementBuilder &builder, cpu::PlanAttr plan, mlir::Value lhs,
            mlir::Value rhs);

  /// A buffer for up to `k` x `n`: panels one register tile wide for the outer
  /// scheme, columns that run along K for the dot scheme.
  mlir::Value alloc(int64_t k, int64_t n);

  /// Copies `rhs` into such a buffer, padding it with zeros to whole vectors
  /// and groups, and gives the copy. It builds its own tree, so `rhs` may come
  /// later.
  mlir::Value pack(mlir::Value rhs, mlir::Value buffer);

  const VectorIsa isa;
  const ProductForm form;

private:
  void gatherPanels(mlir::Value rhs, mlir::Value buffer);

  StatementBuilder &builder;
  cpu::PlanAttr plan;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_MATMUL_PACKS_H
