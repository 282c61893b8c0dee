//===- VectorSteps.h - A tree of maps as vector instructions ----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_VECTOR_VECTORSTEPS_H
#define FRACTILE_COMPILER_CUBE_VECTOR_VECTORSTEPS_H

#include "compiler/analysis/Statement.h"

namespace fractile {

/// The tile that a statement computes, with an axis added if it has too few.
Access withTwoAxes(mlir::Value tile);

/// The instructions that evaluate a statement's maps on one strip, a tile of
/// two of its axes in UB, and the buffers that they need. Loads come first.
class VectorSteps {
public:
  /// Whether a value differs from row to row, and from column to column. It is
  /// computed only as often as it does.
  using Varies = std::array<bool, 2>;

  struct Buffer {
    /// Which pipes use it: MTE2 and V, V alone, V and MTE3, or MTE2 and MTE3.
    enum Role : uint8_t { Input, Scratch, Output, Passing };

    Role role;
    mlir::Type type;
    Varies varies;
    /// Whether its rows are the strip's columns.
    bool isTurned = false;

    /// Its rows and columns, for a strip of those. A single column lies as a
    /// row.
    template <typename T>
    std::array<T, 2> shapeFor(const T &rows, const T &columns) const {
      std::array<T, 2> shape{varies[0] ? rows : T(1),
                             varies[1] ? columns : T(1)};
      return isTurned ? std::array{shape[1], shape[0]} : shape;
    }
  };

  /// A leaf, a constant, or a function of earlier steps.
  struct Step {
    mlir::Type type;
    Varies varies = {};
    /// Memory that is loaded, or a tile in UB that is used or set where it is.
    mlir::Value tile = {};
    mlir::TypedAttr constant = {};
    std::optional<mlir::Location> loc = {};
    tile::Function function = {};
    bool isUnsigned = false;
    llvm::SmallVector<size_t, 3> inputs = {};
    std::optional<size_t> buffer = {};
  };

  /// `axes` are those of a strip's rows and columns.
  VectorSteps(tile::StatementOp statement, std::array<unsigned, 2> axes);

  /// The last one gives the result, or what is reduced.
  llvm::SmallVector<Step> steps;
  llvm::SmallVector<Buffer> buffers;

private:
  size_t add(Step step);
  size_t addLeaf(mlir::Value leaf);
  size_t stepOf(mlir::Value value);
  size_t move(size_t step, mlir::Type from, mlir::Type to, Varies varies);
  size_t addBuffer(Buffer::Role role, const Step &step);
  void placeResult(mlir::Value dest, llvm::ArrayRef<size_t> lastUse);
  void assignBuffers(mlir::Value dest);

  std::array<unsigned, 2> axes;
  /// Which of those have more than one element.
  Varies whole;
  llvm::DenseMap<mlir::Value, size_t> known;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_VECTOR_VECTORSTEPS_H
