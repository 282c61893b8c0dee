//===- Planner.h - Chooses how to run one matmul on a CPU -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_MATMUL_PLANNER_H
#define FRACTILE_COMPILER_CPU_MATMUL_PLANNER_H

#include "compiler/cpu/isa/Instructions.h"
#include "compiler/cpu/matmul/Images.h"
#include "compiler/target/Tilings.h"
#include "dialect/cpu/Cpu.h"

namespace fractile {

/// More rows than this, at a power-of-two pitch, overflow one set of L1.
inline constexpr int64_t kMostRows = 8;
inline constexpr int64_t kMostVectors = 8;
inline constexpr int64_t kMostDots = 8;

/// An instruction that can take a matmul's operands.
struct Multiplier {
  const Instruction *instruction = nullptr;
  /// Whether the left operand is shifted, which takes a row of offsets.
  bool shifts = false;
  /// For the scaled scheme alone: the elements along K that share their scales.
  int64_t scaledGroup = 0;

  int64_t group() const { return instruction->group(); }
};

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
    /// The bytes in memory of one element, and of one step along K.
    double bytes;
    int64_t pitch;
    /// As the left operand, if it is an unfold that can stay in place.
    std::optional<Image> image;
    /// The instructions that can multiply, where it is the left operand.
    llvm::SmallVector<Multiplier, 4> multipliers = {};
    /// As the right operand, the bits of its codes if they are scaled by
    /// groups.
    int64_t codeBits = 0;
    /// The neighbours along K in each word, if it is stored as such a pack.
    int64_t group = 1;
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
  int64_t sumBytes;

  static Problem of(tile::StatementOp statement, const VectorIsa &isa);

  /// The problem of computing the result's transpose.
  Problem transposed() const {
    return {n, k, m, rhs, lhs, alongN, alongM, sumBytes};
  }
};

/// The makings of a `#cpu.plan`.
struct Plan {
  using Steps = llvm::SmallVector<int64_t, 4>;

  cpu::Scheme scheme;
  Multiplier multiplier;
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

  /// As in the attribute.
  int64_t unit = 1;

  cpu::PlanAttr toAttr(mlir::MLIRContext *context) const;
  Fields toFields() const;
};

/// Broadcasts load from any stride, so a strip of A that runs along M is packed
/// without a transpose if it fits L1.
inline bool canKeepGrain(cpu::Scheme scheme, int64_t mc, int64_t kc,
                         const VectorIsa &isa) {
  return scheme == cpu::Scheme::Outer && mc >= isa.lanes && isa.fitsL1(mc, kc);
}

double estimateCycles(const Problem &problem, const VectorIsa &isa,
                      const Plan &plan);

/// No cache blocks give the plan a lower estimate.
double leastCycles(const Problem &problem, const VectorIsa &isa,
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
