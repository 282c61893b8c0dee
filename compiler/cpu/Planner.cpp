//===- Planner.cpp - Chooses how to run one matmul on a CPU ---------------===//
//
// Every register tile that fits is costed on a model of a core with two FMA
// units and two load ports. Cache blocks then follow from the winner: a block
// of B stays in L2, and strips of A pass over it.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/Planner.h"

#include "compiler/cpu/Products.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace fractile {

using namespace tile;

using Steps = SmallVector<int64_t, 4>;

/// More rows than this, at a power-of-two pitch, overflow one set of L1.
constexpr int64_t kMostRows = 8;
constexpr int64_t kMostVectors = 8;
constexpr double kFmaLatency = 4;
constexpr double kL2BytesPerCycle = 24;
constexpr int64_t kFloatBytes = 4;

/// The smallest multiple of `unit` that cuts `size` into as few blocks as
/// `most` would.
static int64_t balance(int64_t size, int64_t most, int64_t unit) {
  int64_t units = divideCeilSigned(size, unit);
  return divideCeilSigned(units, divideCeilSigned(units, std::max<int64_t>(
                                                             most / unit, 1))) *
         unit;
}

/// The tile sizes that cover an extent: `main`, then its exact remainder if
/// that is known. Otherwise a few sizes down to `unit`, and a masked vector.
static Steps cover(const Problem::Extent &extent, int64_t main, int64_t unit) {
  if (extent.isExact && extent.size <= main)
    return {extent.size};
  Steps steps{main};
  if (extent.divisor % main == 0)
    return steps;
  if (extent.isExact)
    return {main, extent.size % main};
  // Each tile is a pass over the other operand, so a size that the call chooses
  // gets its remainder in one.
  if (unit == 1 && extent.isOpen()) {
    for (int64_t step = main - 1; step > 0; --step)
      if (extent.least + llvm::mod(step - extent.least, main) <= extent.size)
        steps.push_back(step);
    return steps;
  }
  if (unit == 1 && main > 3)
    steps.push_back(main / 2);
  if (main > unit)
    steps.push_back(unit);
  if (extent.divisor % unit != 0)
    steps.push_back(0);
  return steps;
}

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

struct Candidate {
  Scheme scheme;
  Steps rows;
  Steps columns;
  Packing lhs = Packing::PerBlock;
  Packing rhs = Packing::PerBlock;
};

class Planner {
public:
  Planner(const Problem &problem, const VectorIsa &isa)
      : problem(problem), isa(isa), m(problem.m.size), k(problem.k.size),
        n(problem.n.size) {}

  Planned plan(MLIRContext *context) {
    for (int64_t mr = 1; mr <= std::min(kMostRows, m); ++mr)
      for (int64_t width = 1; width <= kMostVectors; ++width) {
        if (mr * width + std::min(mr, width) + 1 > isa.registers)
          break;
        // An integer product takes a register on its way to the sum.
        if (mr * width + width + (problem.isInteger ? 2 : 1) <= isa.registers)
          considerOuter(mr, width);
        if (width <= n && mr <= 4 && width <= 4)
          consider(dot(mr, width));
      }
    return {block(context), bestCycles};
  }

private:
  void considerOuter(int64_t mr, int64_t vectors) {
    Candidate c{Scheme::Outer, cover(problem.m, mr, 1),
                cover(problem.n, vectors * isa.lanes, isa.lanes)};
    // A broadcast loads one fp32 from anywhere, but a large A that runs along M
    // would waste most of each cache line.
    const Problem::Operand &lhs = problem.lhs;
    if (lhs.isPlainF32 && (lhs.runsAlongK || fitsL1(m, k)))
      c.lhs = Packing::InPlace;
    // A pack costs about what two passes over B in place do, unless those must
    // each do much to it.
    const Problem::Operand &rhs = problem.rhs;
    bool isInPlace =
        rhs.loadsAlongOwn &&
        (m <= 2 * mr || (rhs.isPlainF32 && fitsL1(k, n)) ||
         (rhs.panel == vectors * isa.lanes && (rhs.widening == 0 || m <= 16)));
    // For so few rows memory is the limit, and a pack would not overlap with
    // it.
    bool streams = rhs.loadsAlongOwn && rhs.widening < 8 &&
                   (m <= 4 || (isInPlace && m <= 16 && rhs.panel > 0 &&
                               rhs.widening <= 2 && !problem.isInteger));
    if (!streams && (!isInPlace || problem.isInteger || rhs.widening > 2))
      consider(c);
    c.rhs = Packing::InPlace;
    if (isInPlace)
      consider(c);
  }

  Candidate dot(int64_t mr, int64_t nr) const {
    auto packing = [](const Problem::Operand &operand) {
      return operand.loadsAlongK ? Packing::InPlace : Packing::PerBlock;
    };
    return {Scheme::Dot, cover(problem.m, mr, 1), cover(problem.n, nr, 1),
            packing(problem.lhs), packing(problem.rhs)};
  }

  bool fitsL1(int64_t rows, int64_t columns) const {
    return rows <= isa.l1 / kFloatBytes / columns;
  }

  void consider(const Candidate &candidate) {
    double cycles = multiplyCycles(candidate) + copyCycles(candidate);
    if (cycles < bestCycles) {
      best = candidate;
      bestCycles = cycles;
    }
  }

  int64_t groupOf(const Candidate &c) const {
    return ProductForm::isGrouped(c.scheme, c.rhs) ? problem.group : 1;
  }

  /// The cycles of one register tile over all of K.
  double tileCycles(const Candidate &c, int64_t height, int64_t width) const {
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
    double loads = rows + columns;
    // With no register to spare, one step cannot load while the last computes.
    if (sums + std::min(rows, columns) + 1 >=
        static_cast<double>(isa.registers))
      arithmetic += 1;
    double streamed =
        fitsL1(k, n) ? 0
                     : columns * static_cast<double>(isa.lanes * kFloatBytes);
    // Short of these limits, fewer loads still mean fewer stalls.
    double step =
        std::max({arithmetic / 2, loads / 2, kFmaLatency,
                  (arithmetic + loads + 2) / 4, streamed / kL2BytesPerCycle}) +
        0.05 * loads;
    auto steps = static_cast<double>(
        divideCeilSigned(k, (isDot ? isa.lanes : 1) * groupOf(c)));
    return steps * step + 15 + sums * (isDot ? 6 : 1);
  }

  double multiplyCycles(const Candidate &c) const {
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

  double copyCycles(const Candidate &c) const {
    const Problem::Operand &lhs = problem.lhs;
    const Problem::Operand &rhs = problem.rhs;
    double cycles = 0;
    // Each block of B has A packed again.
    if (c.lhs == Packing::PerBlock)
      cycles += vectorsIn(m, k) * lhs.copy.alongK *
                static_cast<double>(divideCeilSigned(n, blocksOf(c).second));
    // Each block of B has A fetched again, and only the outer scheme does that
    // ahead of time.
    if (m > isa.l2 / kFloatBytes / k)
      cycles += vectorsIn(m, k) * (c.scheme == Scheme::Dot ? 4 : 0.5) *
                static_cast<double>(divideCeilSigned(n, blocksOf(c).second));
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

  /// Prefetches take issue slots, and pay only for data from beyond L2.
  bool shouldPrefetch() const {
    auto bytes = [](int64_t rows, int64_t columns) {
      return static_cast<double>(rows) * static_cast<double>(columns) *
             kFloatBytes;
    };
    return best.scheme == Scheme::Outer &&
           (best.rhs != Packing::InPlace || problem.rhs.panel > 0) &&
           bytes(m, k) + bytes(m, n) > 2 * static_cast<double>(isa.l2);
  }

  /// The sizes of a block of B, along K and N.
  std::pair<int64_t, int64_t> blocksOf(const Candidate &c) const {
    int64_t nr = c.columns.front();
    int64_t budget = isa.l2 / 2 / kFloatBytes * groupOf(c);
    // Deeper blocks go over the sums less often, but over A more often.
    int64_t depth = (isa.l2 >= (1 << 20) ? 512 : 256) * groupOf(c);
    if (c.scheme == Scheme::Dot)
      depth = 4096;
    else if (c.rhs == Packing::InPlace && problem.rhs.panel > 0)
      depth = m <= kMostRows ? 4096 : 2 * depth;
    else if (c.rhs == Packing::InPlace && k > 4 * budget / n)
      depth = 32; // Few rows at a time, so that the prefetcher can follow them.
    else if (k <= std::max(2 * depth, budget / n))
      depth = std::max(depth, k); // One block has no partial sums at all.
    int64_t kc = std::min(balance(k, depth, 16 * groupOf(c)), k);
    int64_t nc = std::min(std::max<int64_t>(budget / kc / nr, 1),
                          divideCeilSigned(n, nr)) *
                 nr;
    return {kc, nc};
  }

  CpuPlanAttr block(MLIRContext *context) const {
    int64_t mr = best.rows.front();
    auto [kc, nc] = blocksOf(best);
    // A strip of A, or of the result, is transposed in whole cache lines.
    int64_t strips = (problem.lhs.runsAlongK || best.lhs == Packing::InPlace) &&
                             problem.alongN.isDirect
                         ? 1
                         : std::lcm(mr, 16) / mr;
    strips *= divideCeilSigned(
        std::max(problem.lhs.strip, problem.alongN.strip), strips * mr);
    int64_t mc = std::min(strips, divideCeilSigned(m, mr)) * mr;
    return CpuPlanAttr::get(context, best.scheme, best.rows, best.columns, mc,
                            kc, nc, best.lhs, best.rhs, shouldPrefetch());
  }

  const Problem &problem;
  const VectorIsa &isa;
  int64_t m, k, n;
  Candidate best{};
  double bestCycles = std::numeric_limits<double>::infinity();
};

} // namespace

Planned planMatmul(MLIRContext *context, const Problem &problem,
                   const VectorIsa &isa) {
  return Planner(problem, isa).plan(context);
}

} // namespace fractile
