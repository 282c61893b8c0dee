//===- Choices.h - How a tiling reaches the passes ------------------------===//
//
// A tiling is the dictionary `tile.tiling` on the module. A field such as `kc`
// holds for every matmul, and `op1_kc` for the second alone. What it leaves
// out, the passes choose.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_TARGET_CHOICES_H
#define FRACTILE_COMPILER_TARGET_CHOICES_H

#include "compiler/target/Survey.h"
#include "compiler/target/Target.h"
#include "dialect/tile/Tile.h"

#include "mlir/IR/BuiltinOps.h"

namespace fractile {

/// Checks the names and types of the fields in the module's tiling.
mlir::LogicalResult verifyTiling(mlir::ModuleOp module, const Target &target);

/// What one pass must obey, and where it offers what it could choose.
class Choices {
public:
  /// `survey` is null unless the kernel is being tuned.
  Choices(mlir::ModuleOp module, Survey *survey);

  bool isSurveyed() const { return survey != nullptr; }

  /// Whether the tiling may have fields for single matmuls.
  bool tellsMatmulsApart() const;

  /// Plans the matmul of a statement, given the fields that are forced on it.
  using Planner = llvm::function_ref<mlir::LogicalResult(
      tile::StatementOp, const Choices &, const Fields &)>;

  /// Calls `plan` on each statement whose matmul has no plan yet. Fails if the
  /// tiling names a matmul that is not there.
  mlir::LogicalResult planMatmuls(Planner plan);

  /// Offers the space of the matmul that is being planned.
  void offer(llvm::function_ref<TilingSpace()> describe) const;

  /// A field that all the statements without a matmul share. It offers
  /// `options`, and gives 0 where the choice is left to the pass.
  int64_t forVectors(llvm::StringRef name,
                     llvm::ArrayRef<int64_t> options) const;

  /// The same for a list of sizes, which is empty where the choice is left.
  std::vector<int64_t>
  shapeForVectors(llvm::StringRef name,
                  const std::vector<Setting> &options) const;

private:
  Fields forcedOn(int64_t matmul) const;

  mlir::ModuleOp module;
  Survey *survey;
  Fields all;
  int64_t matmuls = 0;
  int64_t current = -1;
};

/// The base of a pass that makes choices.
template <typename Generated>
class ChoosingPass : public Generated {
public:
  explicit ChoosingPass(Survey *survey) : survey(survey) {}

protected:
  Choices readChoices() { return {this->getOperation(), survey}; }

private:
  Survey *survey;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_TARGET_CHOICES_H
