//===- ReductionBuilder.h - The steps of a reduction ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_REDUCTIONBUILDER_H
#define FRACTILE_COMPILER_VECTOR_REDUCTIONBUILDER_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

/// Chooses the axis that a reduction's vectors run along, and reads, combines
/// and writes them.
class ReductionBuilder : protected VectorBuilder {
public:
  ReductionBuilder(tile::StatementOp statement, tile::ReduceOp reduce);

protected:
  /// The terms that a long sum adds in `f32` at a time.
  static constexpr int64_t kRun = 16;

  mlir::Value neutral(int64_t lanes);
  mlir::Value combine(mlir::Value sum, mlir::Value more);
  mlir::Value read(const Lanes &lanes);
  Forms resultIndex() const;
  void write(mlir::Value sum, const Lanes &lanes);

  /// Whether this many terms are too many to combine one after another.
  bool wouldDrift(const LinearForm &terms);
  /// To `f64` and back.
  mlir::Value widened(mlir::Value sum);
  mlir::Value narrowed(mlir::Value total);

  /// Folds all the terms into `results` vectors, as `take` does a span of them.
  Carried foldInRuns(const LinearForm &terms, int64_t results,
                     llvm::function_ref<Carried(const Span &)> take);

  tile::ReduceOp reduce;
  Access dest;
  llvm::SmallVector<Access, 2> leaves;
  /// The sizes of the source.
  Forms sizes;
  unsigned reduced;
  unsigned laneAxis;
  int64_t width;
  /// The element of the source that is being read.
  Forms index;

private:
  int64_t widthAlong(unsigned axis) const;

  /// The elements that one load gives, summed over the leaves.
  int64_t meritOf(unsigned axis) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_REDUCTIONBUILDER_H
