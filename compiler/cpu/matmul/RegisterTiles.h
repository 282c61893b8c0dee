//===- RegisterTiles.h - What all micro-kernels share -----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_REGISTERTILES_H
#define FRACTILE_COMPILER_CPU_MATMUL_REGISTERTILES_H

#include "compiler/cpu/isa/Products.h"

namespace fractile {

/// Covers a cache block with register tiles, and stores the sums of each. An
/// operand that is read in place may be a tree of maps, which is evaluated in
/// registers.
class RegisterTiles : protected VectorBuilder {
public:
  explicit RegisterTiles(cpu::MmaOp mma);

protected:
  /// The sums of a register tile, row by row.
  using Sums = Carried;

  /// What one register of a row covers.
  struct Column {
    LinearForm offset;
    Lanes lanes;
  };

  /// Sets `rows` and `columns` for `sumUp`, which is told if the tile is the
  /// main one.
  void forEachTile(llvm::function_ref<Sums(bool)> sumUp);

  /// Elements of a tile along one axis, in register form.
  mlir::Value read(mlir::Value tile, const Forms &index, unsigned axis,
                   const Lanes &lanes);

  Sums zeros(size_t count, mlir::Type type);

  /// Adds the product of each row's and each column's vector to its sum.
  void multiplyAdd(const ProductForm &form, Sums &sums, size_t height,
                   llvm::function_ref<mlir::Value(size_t)> ofRow,
                   llvm::function_ref<mlir::Value(size_t)> ofColumn);

  cpu::MmaOp mma;
  cpu::PlanAttr plan;
  Access lhs, rhs, acc;
  /// The register tile being generated.
  llvm::SmallVector<LinearForm, 8> rows;
  llvm::SmallVector<Column, 8> columns;

  void selectTile(const LinearForm &top, int64_t height, const LinearForm &left,
                  const LinearForm &width, int64_t lanes);
  void storeSums(Sums sums);

  /// Room in the thread's own memory.
  Access scratch(llvm::ArrayRef<int64_t> shape, mlir::Type element);

private:
  void forEachSum(
      llvm::function_ref<void(unsigned, const Forms &, const Lanes &)> visit);
};

void buildOuterKernels(cpu::MmaOp mma);
void buildMatrixKernels(cpu::MmaOp mma);
void buildDotKernels(cpu::MmaOp mma);
void buildScaledKernels(cpu::MmaOp mma);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_MATMUL_REGISTERTILES_H
