//===- Planner.h - Chooses how to run one matmul on a CPU -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_PLANNER_H
#define FRACTILE_COMPILER_CPU_MATMUL_PLANNER_H

#include "compiler/target/Machine.h"
#include "compiler/target/Tilings.h"
#include "dialect/cpu/Cpu.h"

namespace fractile {

/// The largest size of each class but the last. Within a class, one plan is
/// about as good as each size's own.
inline constexpr std::array<int64_t, 6> kSizeClasses{1, 4, 6, 8, 12, 16};

/// More rows than this, at a power-of-two pitch, overflow one set of L1.
inline constexpr int64_t kMostRows = 8;
inline constexpr int64_t kMostVectors = 8;
inline constexpr int64_t kMostDots = 8;

/// All that planning knows about a matmul.
struct Problem {
  struct Extent {
    /// The size; if it varies, its bound or a guess.
    int64_t size;
    bool isExact;
    /// A number that divides every value of the size.
    int64_t divisor;
    int64_t least = 0;

    /// Whether it is one of a class of sizes. At the edge of a loop, a size may
    /// be anything from 1.
    bool isOpen() const { return !isExact && least > 1; }
  };

  /// The cycles to copy one vector between a tile and a buffer that runs along
  /// each of its axes.
  struct Copy {
    double alongK;
    double alongOwn;
  };

  /// An operand has two axes: K, and its own (M or N).
  struct Operand {
    /// Whether it is stored, not blocked, and in the floats of the sums.
    bool isPlain;
    /// The instructions that bring one vector of it into that form.
    double widening;
    bool runsAlongK;
    /// Whether a micro-kernel can load whole vectors of it in place.
    bool loadsAlongK;
    bool loadsAlongOwn;
    /// The width of its panels, if it is stored in those as a pack would be.
    int64_t panel;
    Copy copy;
    /// If it is unfolded, the fewest rows that keep the pieces of a strip long.
    int64_t strip;
    /// The bytes of one step along K, if it is plain.
    int64_t pitch;
  };

  Extent m, k, n;
  Operand lhs, rhs;

  /// How the result is stored, if vectors run along one of its axes.
  struct Store {
    bool isDirect;
    /// For each vector, beyond what a direct store takes.
    double cycles;
    int64_t strip;
  };

  Store alongM, alongN;
  /// As in `ProductForm`.
  int64_t group;
  bool isInteger;

  /// The problem of computing the result's transpose.
  Problem transposed() const {
    return {n, k, m, rhs, lhs, alongN, alongM, group, isInteger};
  }
};

/// The makings of a `#cpu.plan`.
struct Plan {
  using Steps = llvm::SmallVector<int64_t, 4>;

  cpu::Scheme scheme;
  Steps rows;
  Steps columns;
  cpu::Packing lhs = cpu::Packing::PerBlock;
  cpu::Packing rhs = cpu::Packing::PerBlock;
  int64_t mc = 0, kc = 0, nc = 0;
  bool prefetch = false;
  cpu::Sharing threads = cpu::Sharing::Any;
  /// Whether all this is for the transpose of the result.
  bool isTransposed = false;
  /// The last columns, which would not fill a vector. This plan leaves them to
  /// `planEdge`.
  int64_t edge = 0;
  /// An estimate.
  double cycles = 0;

  /// The elements along K that one lane of its products holds.
  int64_t groupIn(const Problem &problem) const;

  cpu::PlanAttr toAttr(mlir::MLIRContext *context) const;
  Fields toFields() const;
};

double estimateCycles(const Problem &problem, const VectorIsa &isa,
                      const Plan &plan);

/// The plan with the lowest estimate among those that have the `forced` fields,
/// if any has. It does not depend on the thread count, so neither does the
/// order of any sum.
std::optional<Plan> planMatmul(const Problem &problem, const VectorIsa &isa,
                               const Fields &forced);

/// Dot products for the `edge` of a plan.
Plan planEdge(const Problem &problem, const VectorIsa &isa, const Plan &plan);

/// The plans that are worth trying.
TilingSpace spaceOfMatmul(const Problem &problem, const VectorIsa &isa,
                          const Plan &chosen);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_MATMUL_PLANNER_H
