//===- Estimates.h - Rough cycles for running statements together or apart ===//

#ifndef FRACTILE_COMPILER_CUBE_TASKS_ESTIMATES_H
#define FRACTILE_COMPILER_CUBE_TASKS_ESTIMATES_H

#include "compiler/analysis/Group.h"
#include "compiler/cube/Chips.h"

namespace fractile {

/// Far cheaper than the emulator's model, and good only for choosing.
class Estimates {
public:
  /// Stands for a way to run something that `ft.place` forbids.
  static constexpr double kForbidden = 1e18;

  explicit Estimates(const Chip &chip);
  ~Estimates();

  struct Blocking {
    /// For each cut, the size of a block; 0 leaves it whole.
    llvm::SmallVector<int64_t> heights;
    double cycles;
  };

  /// The best way to run a group as a task, in each of `repeats` parallel
  /// iterations.
  Blocking together(const Group &group, llvm::ArrayRef<Cut> cuts,
                    double repeats);

  /// The same for a statement that all the cores share as it is.
  double alone(const Uses &uses, double repeats);

  /// Whether it would take several phases.
  bool isCompound(const Uses &uses);

  /// The sizes that a block may have along a cut; 0 is all of it.
  llvm::SmallVector<int64_t> heightsFor(const Group &group, const Cut &cut,
                                        double repeats);

private:
  struct Work;
  class Task;

  const Work &workOf(const Uses &uses);

  const Chip &chip;
  llvm::DenseMap<const Uses *, std::unique_ptr<Work>> works;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_TASKS_ESTIMATES_H
