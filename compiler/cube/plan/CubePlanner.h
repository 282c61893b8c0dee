//===- CubePlanner.h - Chooses how to run one matmul on the cube ----------===//

#ifndef FRACTILE_COMPILER_CUBE_PLAN_CUBEPLANNER_H
#define FRACTILE_COMPILER_CUBE_PLAN_CUBEPLANNER_H

#include "compiler/cube/plan/CubeTiling.h"
#include "compiler/cube/plan/Rectangle.h"
#include "compiler/target/Tilings.h"

namespace fractile {

/// The names of tiling fields.
inline constexpr std::array<std::array<const char *, 2>, 3> kSizeFields{
    {{"m_l0", "m_l1"}, {"k_l0", "k_l1"}, {"n_l0", "n_l1"}}};
inline constexpr std::array kBypassFields{"lhs_bypass", "rhs_bypass"};
inline constexpr std::array kPixelFields{"tile_h", "tile_w"};
inline constexpr std::array kTapFields{"tile_kh", "tile_kw"};
inline constexpr const char *kImagesField = "tile_batch";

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
  std::optional<ImageShape> image = {};
  /// Whether the left operand is in L1 already.
  bool isResident = false;
  /// What its tiles may take of L1.
  int64_t l1Bytes = chip->bytes[runtime::cube::Space::L1];
  /// Whether each operand loads with no conversion.
  std::array<bool, 2> isInFractals{};
  /// Whether each operand is in fractals that L0 can take from GM.
  std::array<bool, 2> canBypass{};
  /// Whether each operand, and then the result, moves an element at a time.
  std::array<bool, 3> isStrided{};

  /// Whether it sums over pixels, so that cores can take different runs of K.
  bool isGradient() const { return image && image->pixelAxis == 1; }
};

/// The makings of a `#cube.plan`.
struct CubePlan {
  CubeTiling tiling;
  int64_t splits = 1;
  std::array<bool, 2> bypasses{};
  bool doubleBuffers = true;
  std::optional<ImageTile> image = {};

  /// Takes the sizes among `fields`. One that is given alone moves the other of
  /// its axis, if it must.
  void forceSizes(const CubeProblem &problem, const Fields &fields);

  /// Takes the other fields, and keeps the plan to what `problem` allows. The
  /// tiling has no flaw and fits. Gives whether its tile in L1 had to shrink.
  bool settle(const CubeProblem &problem, const Fields &fields);

  /// Of a settled plan: what its tiles take of L1, and a buffer that cannot
  /// hold its tile of an image.
  int64_t bytesInL1(const CubeProblem &problem) const;
  std::optional<CubeTiling::Overflow>
  findImageOverflow(const CubeProblem &problem) const;

  cube::PlanAttr toAttr(mlir::MLIRContext *context) const;
  Fields toFields(const CubeProblem &problem) const;
};

/// The most splits of K that each get cores of their own.
int64_t splitsThatFit(const CubeProblem &problem, const CubePlan &plan);

/// The part of each estimate that a phase costs, whatever it does.
inline constexpr double kEstimatedPhaseCycles = 3000;

/// A rough count of the cycles, far cheaper than the emulator's model.
double estimateCycles(const CubeProblem &problem, const CubePlan &plan);

/// How far `choosePlan` may go from the usual tiles, to a plan whose estimate
/// is clearly lower.
enum class Freedom : uint8_t { None, Tiles, TilesAndSplits };

/// The compiler's own sizes, which have yet to be settled.
CubePlan choosePlan(const CubeProblem &problem, int64_t elementBytes,
                    Freedom freedom);

/// The plans that are worth trying.
TilingSpace spaceOfMatmul(const CubeProblem &problem, const CubePlan &chosen);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PLAN_CUBEPLANNER_H
