//===- ReductionBuilder.h - The steps of a reduction ------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_REDUCTIONBUILDER_H
#define FRACTILE_COMPILER_VECTOR_REDUCTIONBUILDER_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

/// Chooses the axis that the vectors of a reduction or a scan run along, and
/// reads, combines and writes them.
class ReductionBuilder : protected VectorBuilder {
public:
  ReductionBuilder(tile::StatementOp statement, tile::Function function,
                   unsigned axis);

protected:
  /// The terms that a long sum adds in `f32` at a time.
  static constexpr int64_t kRun = 16;
  /// Independent sums, to hide the latency of each step.
  static constexpr int64_t kAccumulators = 4;

  /// Builds `body` in loops over the axes, other than the two that it takes and
  /// `spared`.
  void forEachOther(llvm::function_ref<void()> body,
                    std::optional<unsigned> spared = {}, unsigned from = 0);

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

  /// Neighbouring vectors of results, which are folded together.
  struct Columns {
    LinearForm start;
    int64_t vectors;
    Lanes lanes;
  };
  void forEachColumns(const Span &span,
                      llvm::function_ref<void(const Columns &)> body);
  void forEachVector(const Columns &columns, Carried &sums,
                     llvm::function_ref<void(mlir::Value &)> visit);
  int64_t rowsInRun() const;
  /// Builds `body` for each run of rows. With no rows there is still one.
  void forEachRun(llvm::function_ref<void(const Span &)> body);
  /// Applies `join` to each sum, unless its rows are the first.
  void joinEarlier(const Span &rows, const Columns &columns, Carried &sums,
                   llvm::function_ref<void(mlir::Value &)> join);

  /// The axis, if any, along which short rows are taken a vector of results at
  /// a time.
  std::optional<unsigned> batchAxis() const;

  tile::Function function;
  mlir::Value source;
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
  /// The cycles for each element, roughly, with vectors along `axis`.
  double costAlong(unsigned axis) const;
  double costOfAccess(const Access &access, unsigned axis) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_REDUCTIONBUILDER_H
