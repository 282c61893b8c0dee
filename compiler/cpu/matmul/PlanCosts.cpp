//===- PlanCosts.cpp - Estimates the cycles of a plan ---------------------===//
//
// The model is a core with two FMA units and two load ports.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/matmul/Planner.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace fractile {

using namespace cpu;
using namespace tile;

constexpr double kFmaLatency = 4;
constexpr double kL2BytesPerCycle = 24;

/// Calls `visit(step, times)` for the tiles that cover `size`.
static void forEachTile(int64_t size, ArrayRef<int64_t> steps,
                        function_ref<void(int64_t, double)> visit) {
  for (int64_t step : steps) {
    int64_t length = step != 0 ? step : size;
    if (size == 0 || size < length)
      continue;
    int64_t times = size / length;
    visit(length, static_cast<double>(times));
    size %= length;
  }
}

namespace {

struct Estimator {
  /// The cycles of one register tile over all of K.
  double tileCycles(const Plan &c, int64_t height, int64_t width) const {
    bool isDot = c.scheme == Scheme::Dot;
    auto rows = static_cast<double>(height);
    auto columns =
        static_cast<double>(isDot ? width : divideCeilSigned(width, isa.lanes));
    auto widenings = [](Packing packing, const Problem::Operand &operand) {
      return packing == Packing::InPlace ? operand.widening : 0.0;
    };
    double sums = rows * columns;
    double arithmetic = sums * (problem.isInteger ? 2 : 1) +
                        rows * widenings(c.lhs, problem.lhs) +
                        columns * widenings(c.rhs, problem.rhs);
    // A vector of the caller's is seldom aligned, and may take two loads.
    double loads =
        isDot ? 1.5 * rows + (c.rhs == Packing::InPlace ? 1.5 : 1) * columns
              : rows + columns;
    // With no register to spare, one step cannot load while the last computes.
    if (sums + std::min(rows, columns) + 1 >=
        static_cast<double>(isa.registers))
      arithmetic += 1;
    // Dot products read a strip of A once for each tile, and whole vectors of
    // it.
    double streamed = static_cast<double>(isa.lanes * kFloatBytes) *
                      ((isa.fitsL1(k, n) ? 0 : columns) +
                       (isDot && !isa.fitsL1(height, 2 * c.kc) ? rows : 0));
    // Short of these limits, fewer loads still mean fewer stalls.
    double step =
        std::max({arithmetic / 2, loads / 2, kFmaLatency,
                  (arithmetic + loads + 2) / 4, streamed / kL2BytesPerCycle}) +
        0.05 * loads;
    auto steps = static_cast<double>(
        divideCeilSigned(k, (isDot ? isa.lanes : 1) * c.groupIn(problem)));
    if (isDot)
      return steps * step +
             (25 + 2 * sums) * static_cast<double>(divideCeilSigned(k, c.kc));
    return steps * step + 15 + sums;
  }

  double multiplyCycles(const Plan &c) const {
    double cycles = 0;
    forEachTile(m, c.rows, [&](int64_t height, double down) {
      forEachTile(n, c.columns, [&](int64_t width, double across) {
        cycles += down * across * tileCycles(c, height, width);
      });
    });
    return cycles;
  }

  double vectorsIn(int64_t rows, int64_t columns) const {
    return static_cast<double>(rows) * static_cast<double>(columns) /
           static_cast<double>(isa.lanes);
  }

  double copyCycles(const Plan &c) const {
    const Problem::Operand &lhs = problem.lhs;
    const Problem::Operand &rhs = problem.rhs;
    double cycles = 0;
    // Each block of B has A packed again.
    if (c.lhs == Packing::PerBlock)
      cycles += vectorsIn(m, k) * lhs.copy.alongK *
                static_cast<double>(divideCeilSigned(n, c.nc));
    // Each block of B has A fetched again, and only the outer scheme does that
    // ahead of time.
    if (m > isa.l2 / kFloatBytes / k)
      cycles += vectorsIn(m, k) * (c.scheme == Scheme::Dot ? 4 : 0.5) *
                static_cast<double>(divideCeilSigned(n, c.nc));
    // Nothing hides the wait for a distant B in the first strip of dot
    // products, or in a pack that transposes.
    bool waits = c.scheme == Scheme::Dot ? m > c.rows.front()
                                         : !rhs.loadsAlongOwn && rhs.isPlain;
    if (waits && n > isa.l2 / kFloatBytes / k)
      cycles += vectorsIn(k, n) * 4;
    if (c.rhs == Packing::PerBlock)
      cycles += vectorsIn(k, n) *
                (c.scheme == Scheme::Dot ? rhs.copy.alongK : rhs.copy.alongOwn);
    // A pack of panels that it cuts differently goes over their lines again.
    if (c.rhs == Packing::PerBlock && rhs.panel > 0 &&
        c.columns.front() % rhs.panel != 0)
      cycles += vectorsIn(k, n) * 2;
    // A pack hides one conversion behind its loads and stores, but no more.
    auto computing = [&](Packing packing, const Problem::Operand &operand,
                         int64_t own) {
      return packing == Packing::InPlace
                 ? 0
                 : std::max(operand.widening - 1.5, 0.0) / 2 *
                       vectorsIn(k, own);
    };
    cycles += computing(c.lhs, lhs, m) + computing(c.rhs, rhs, n);
    if (c.scheme == Scheme::Outer)
      cycles += vectorsIn(m, n) * problem.alongN.cycles;
    return cycles;
  }

  const Problem &problem;
  const VectorIsa &isa;
  int64_t m = problem.m.size, k = problem.k.size, n = problem.n.size;
};

} // namespace

double estimateCycles(const Problem &problem, const VectorIsa &isa,
                      const Plan &plan) {
  Estimator estimator{problem, isa};
  return estimator.multiplyCycles(plan) + estimator.copyCycles(plan);
}

} // namespace fractile
