//===- Strips.h - Cuts a statement into tiles that fit UB -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_VECTOR_STRIPS_H
#define FRACTILE_COMPILER_CUBE_VECTOR_STRIPS_H

#include "compiler/cube/vector/VectorSteps.h"
#include "compiler/target/Choices.h"

namespace fractile {

/// The bytes of UB that one slot of the buffers in each role takes.
struct StripBytes : std::array<int64_t, 4> {
  /// If those that other pipes use have so many slots.
  int64_t total(int64_t slots) const;
};

/// A statement without a matmul, whose reduction has one axis, as a vector core
/// runs it.
class Strips {
public:
  /// An accumulator takes this many terms before it carries into the next.
  static constexpr int64_t kRun = 16;

  /// `forced` is a tiling's shape, which stands in for the user's.
  Strips(tile::StatementOp statement, llvm::ArrayRef<int64_t> forced);

  /// Some shapes for a tuner to try.
  static std::vector<Setting> shapesToTry(tile::StatementOp statement);

  /// Sizes the strips of statements that one core runs, to share `room` bytes.
  /// They are the user's, or else the largest that fit twice over.
  static mlir::LogicalResult choose(llvm::MutableArrayRef<Strips> all,
                                    int64_t room, const Choices &choices);

  bool isReduced(size_t axis) const;

  /// To about so many elements. `width` is 0 unless a tiling gives it.
  void resize(int64_t elements, int64_t width);

  tile::StatementOp statement;
  tile::ReduceOp reduction;
  /// Those of the tile that the maps compute.
  Forms sizes;
  /// The sizes that were asked for along each of those; none if they were not.
  llvm::SmallVector<int64_t> asked;
  bool isForced;
  /// The axes of a strip's rows and columns.
  std::array<unsigned, 2> axes;
  VectorSteps program;
  /// A strip's size along each axis.
  llvm::SmallVector<int64_t> steps;
  /// The accumulators of a reduction, after its first.
  int64_t carries = 0;
  StripBytes bytes{};

private:
  std::array<unsigned, 2> chooseAxes() const;
  StripBytes footprint() const;
  void setSteps(int64_t rows, int64_t columns);
  llvm::SmallVector<int64_t> askedSizes(llvm::ArrayRef<int64_t> forced) const;
  mlir::LogicalResult checkAsked(int64_t capacity);

  llvm::SmallVector<int64_t> bounds;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_VECTOR_STRIPS_H
