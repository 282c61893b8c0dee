//===- Choices.h - How a tiling reaches the passes ------------------------===//
//
// A tiling is the dictionary `tile.tiling` on the module. A field such as `kc`
// holds for every matmul, and `op1_kc` for the second alone. What it leaves
// out, the passes choose.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_SUPPORT_CHOICES_H
#define FRACTILE_COMPILER_SUPPORT_CHOICES_H

#include "compiler/support/Tilings.h"

#include "mlir/IR/BuiltinOps.h"

#include <set>

namespace fractile {

/// Checks the names and types of the fields in the module's tiling.
mlir::LogicalResult verifyTiling(mlir::ModuleOp module, bool isCube);

/// Numbers the matmuls of a kernel for the pass that plans them.
class MatmulChoices {
public:
  /// Fails if the tiling names a matmul beyond the `count` that there are.
  static std::optional<MatmulChoices> of(mlir::ModuleOp module, int64_t count);

  /// Moves on to the next matmul, and gives the fields that are forced on it.
  Fields next();

  /// Notes the space of that matmul, if a survey is under way.
  void offer(llvm::function_ref<TilingSpace()> describe) const;

private:
  MatmulChoices(Fields all, int64_t count)
      : all(std::move(all)), count(count) {}

  Fields all;
  int64_t count;
  int64_t current = -1;
};

/// A field that all the statements without a matmul share. It gives 0 where the
/// choice is left to the pass, and notes `options` if a survey is under way.
int64_t chooseForVectors(mlir::Operation *op, llvm::StringRef name,
                         llvm::ArrayRef<int64_t> options);

/// The powers of two from `least` that are below `size`, and then `size`; none
/// above `most`.
std::vector<int64_t> sizesUpTo(int64_t size, int64_t least, int64_t most);

inline std::vector<Setting> toSettings(llvm::ArrayRef<int64_t> sizes) {
  return {sizes.begin(), sizes.end()};
}

/// Collects the spaces that passes on this thread offer while it lives.
class Survey {
public:
  Survey();
  Survey(const Survey &) = delete;
  Survey &operator=(const Survey &) = delete;
  ~Survey();

  static bool isUnderWay();
  std::vector<TilingSpace> finish();

private:
  friend MatmulChoices;
  friend int64_t chooseForVectors(mlir::Operation *, llvm::StringRef,
                                  llvm::ArrayRef<int64_t>);

  std::vector<TilingSpace> spaces;
  std::map<std::string, std::set<int64_t>> vectorOptions;
  Fields vectorsChosen;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_SUPPORT_CHOICES_H
