//===- CubePlanner.h - Chooses how to run one matmul on the cube ----------===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_CUBEPLANNER_H
#define FRACTILE_COMPILER_CUBE_PLAN_CUBEPLANNER_H

#include "compiler/cube/plan/CubeTiling.h"
#include "compiler/target/Tilings.h"

namespace fractile {

/// All that planning knows about a matmul.
struct CubeProblem {
  const Chip *chip;
  /// M, K and N. Of an image, a tile is part of one run, and these are the
  /// runs.
  std::array<int64_t, 3> sizes;
  /// The runs that make up M and K.
  std::array<int64_t, 2> runs{1, 1};
  /// How often the loops that the cores share repeat it.
  int64_t repeats = 1;
  /// Whether one core does all of it, among other statements.
  bool isInTask = false;
  bool isImage = false;
  /// Whether cores can take different runs of K.
  bool splitsRuns = false;
  /// Whether each operand is in fractals that L0 can take from GM.
  std::array<bool, 2> canBypass{};
  /// Whether each operand, and then the result, moves an element at a time.
  std::array<bool, 3> isStrided{};
};

/// The makings of a `#cube.plan`.
struct CubePlan {
  CubeTiling tiling;
  int64_t splits = 1;
  std::array<bool, 2> bypasses{};
  bool doubleBuffers = true;

  /// Takes the sizes among `fields`. One that is given alone moves the other of
  /// its axis, if it must.
  void forceSizes(const Fields &fields);

  /// Takes the other fields, and keeps the plan to what `problem` allows. The
  /// tiling has no flaw and fits. Gives whether its tile in L1 had to shrink.
  bool settle(const CubeProblem &problem, const Fields &fields);

  cube::PlanAttr toAttr(mlir::MLIRContext *context) const;
  Fields toFields() const;
};

/// The most splits of K that each get cores of their own.
int64_t splitsThatFit(const CubeProblem &problem, const CubeTiling &tiling);

/// A rough count of the cycles, far cheaper than the emulator's model.
double estimateCycles(const CubeProblem &problem, const CubePlan &plan);

/// `usual`, or a plan near it whose estimate is clearly lower: one with tiles
/// that share out more evenly among the cores, or with K split.
CubePlan refine(const CubeProblem &problem, CubePlan usual, bool maySplit);

/// The plans that are worth trying.
TilingSpace spaceOfMatmul(const CubeProblem &problem, const CubePlan &chosen);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_CUBEPLANNER_H
