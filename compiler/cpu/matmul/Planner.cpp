//===- Planner.cpp - Chooses how to run one matmul on a CPU ---------------===//
//
// Every register tile that fits gets cache blocks, and the lowest estimate
// wins. A block of B stays in L2, and strips of A pass over it.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/matmul/Planner.h"

#include "compiler/cpu/isa/Products.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace fractile {

using namespace cpu;
using namespace tile;

using Steps = Plan::Steps;

/// The smallest multiple of `unit` that cuts `size` into as few blocks as
/// `most` would.
static int64_t balance(int64_t size, int64_t most, int64_t unit) {
  int64_t units = divideCeilSigned(size, unit);
  int64_t blocks = divideCeilSigned(units, std::max<int64_t>(most / unit, 1));
  return divideCeilSigned(units, blocks) * unit;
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

namespace {

class Planner {
public:
  Planner(const Problem &problem, const VectorIsa &isa, const Fields &forced)
      : problem(problem), isa(isa), forced(forced), m(problem.m.size),
        k(problem.k.size), n(problem.n.size) {}

  std::optional<Plan> plan() {
    auto scheme = symbolizeScheme(forced.get<std::string>("scheme", ""));
    auto nr = forced.get<int64_t>("nr");
    for (int64_t mr : range(forced.get<int64_t>("mr"), kMostRows, m)) {
      if (scheme != Scheme::Dot)
        for (int64_t vectors :
             range(nr ? std::optional(divideCeilSigned(*nr, isa.lanes)) : nr,
                   kMostVectors, divideCeilSigned(n, isa.lanes)))
          considerOuter(mr, vectors);
      if (scheme != Scheme::Outer)
        for (int64_t width : range(nr, kMostDots, n))
          considerDot(mr, width);
    }
    return best;
  }

private:
  /// The counts from 1 to `most`, or else the forced one; none above `size`.
  static llvm::iota_range<int64_t> range(std::optional<int64_t> only,
                                         int64_t most, int64_t size) {
    int64_t last = std::min(only.value_or(most), size);
    return llvm::seq_inclusive<int64_t>(only ? last : 1, last);
  }

  /// The packings to try for an operand: the forced one if that can be done, or
  /// else those that are `worth` it.
  SmallVector<Packing, 2> packings(StringRef field, bool canStay,
                                   bool isWorthPacking,
                                   bool isWorthStaying) const {
    std::optional<bool> packs = forced.get<bool>(field);
    SmallVector<Packing, 2> ways;
    if (packs.value_or(isWorthPacking || !canStay))
      ways.push_back(Packing::PerBlock);
    if (canStay && !packs.value_or(!isWorthStaying))
      ways.push_back(Packing::InPlace);
    return ways;
  }

  void considerOuter(int64_t mr, int64_t vectors) {
    // An integer product takes a register on its way to the sum.
    if (mr * vectors + vectors + (problem.isInteger ? 2 : 1) > isa.registers)
      return;
    Plan c{Scheme::Outer, cover(problem.m, mr, 1),
           cover(problem.n, vectors * isa.lanes, isa.lanes)};
    // A broadcast loads one fp32 from anywhere, but a large A that runs along M
    // would waste most of each cache line.
    const Problem::Operand &lhs = problem.lhs;
    bool lhsStays = lhs.runsAlongK || isa.fitsL1(m, k);
    // A pack costs about what two passes over B in place do, unless those must
    // each do much to it.
    const Problem::Operand &rhs = problem.rhs;
    bool rhsStays =
        m <= 2 * mr || keepsPanelsInL1(vectors * isa.lanes) ||
        (rhs.isPlain && (isa.fitsL1(k, n) || n <= vectors * isa.lanes)) ||
        (rhs.panel == vectors * isa.lanes && (rhs.widening == 0 || m <= 16));
    // For so few rows memory is the limit, and a pack would not overlap with
    // it.
    bool isLight = rhs.widening <= 2 && !problem.isInteger;
    bool streams = m <= 4 && rhs.widening < 8;
    bool isCheapInPlace = isLight && (rhsStays || (rhs.panel > 0 && m <= 16));
    for (Packing left : packings("pack_lhs", lhs.isPlain, !lhsStays, lhsStays))
      for (Packing right : packings("pack_rhs", rhs.loadsAlongOwn,
                                    !streams && !isCheapInPlace, rhsStays)) {
        c.lhs = left;
        c.rhs = right;
        consider(c);
      }
  }

  void considerDot(int64_t mr, int64_t nr) {
    if (mr * nr + std::min(mr, nr) + 1 > isa.registers)
      return;
    for (Packing left :
         packings("pack_lhs", problem.lhs.loadsAlongK, false, true))
      for (Packing right :
           packings("pack_rhs", problem.rhs.loadsAlongK, false, true))
        consider({Scheme::Dot, cover(problem.m, mr, 1), cover(problem.n, nr, 1),
                  left, right});
  }

  /// Whether a small product can do without a pack, by taking B a few panels at
  /// a time while A passes by from L2. Some pitches would use few sets of L1.
  bool keepsPanelsInL1(int64_t nr) const {
    const Problem::Operand &rhs = problem.rhs;
    return rhs.isPlain && problem.lhs.isPlain && rhs.pitch < 4096 &&
           rhs.pitch % 1024 != 0 && m <= 256 &&
           m <= isa.l2 / 4 / kFloatBytes / k &&
           isa.fitsL1(k, divideCeilSigned(nr * 3, 4));
  }

  void consider(Plan c) {
    chooseBlocks(c);
    c.cycles = estimateCycles(problem, isa, c);
    if (!best || c.cycles < best->cycles)
      best = std::move(c);
  }

  /// Prefetches take issue slots, and pay only for data from beyond L2.
  bool shouldPrefetch(const Plan &c) const {
    auto bytes = [](int64_t rows, int64_t columns) {
      return static_cast<double>(rows) * static_cast<double>(columns) *
             kFloatBytes;
    };
    return (c.rhs != Packing::InPlace || problem.rhs.panel > 0 ||
            n <= c.columns.front()) &&
           bytes(m, k) + bytes(m, n) > 2 * static_cast<double>(isa.l2);
  }

  /// The elements of a block of B.
  int64_t budgetOf(const Plan &c) const {
    return isa.l2 / 2 / kFloatBytes * c.groupIn(problem);
  }

  /// Packs and dot products cut K between vectors.
  int64_t depthUnit(const Plan &c) const {
    bool isByRows = c.scheme == Scheme::Outer && c.lhs == Packing::InPlace &&
                    c.rhs == Packing::InPlace;
    return isByRows ? 4 : 16 * c.groupIn(problem);
  }

  int64_t chooseDepth(const Plan &c) const {
    int64_t budget = budgetOf(c);
    // Deeper blocks go over the sums less often, but over A more often.
    int64_t depth = (isa.l2 >= (1 << 20) ? 512 : 256) * c.groupIn(problem);
    if (c.scheme == Scheme::Dot)
      // A strip of A stays in L1, unless that would cut up B's rows in memory.
      depth =
          n > c.columns.front() && n <= isa.l2 / kFloatBytes / k
              ? isa.l1 / 2 / kFloatBytes / c.rows.front() * c.groupIn(problem)
              : 4096;
    else if (c.rhs == Packing::InPlace && problem.rhs.panel > 0)
      depth = m <= kMostRows ? 4096 : 2 * depth;
    // Few rows at a time, so that the prefetcher can follow them. One row of
    // sums is cheap to go over again.
    else if (c.rhs == Packing::InPlace && m == 1 && n > c.columns.front() &&
             k > 2 * budget / n)
      depth = problem.rhs.isPlain ? 8 : 16;
    else if (c.rhs == Packing::InPlace && n > c.columns.front() &&
             k > 4 * budget / n)
      depth = 32;
    else if (k <= std::max(2 * depth, budget / n))
      depth = std::max(depth, k); // One block has no partial sums at all.
    return balance(k, depth, depthUnit(c));
  }

  int64_t chooseHeight(const Plan &c) const {
    int64_t mr = c.rows.front();
    // A strip of A, or of the result, is transposed in whole cache lines.
    int64_t strips = (problem.lhs.runsAlongK || c.lhs == Packing::InPlace) &&
                             problem.alongN.isDirect
                         ? 1
                         : std::lcm(mr, 16) / mr;
    return mr * strips *
           divideCeilSigned(std::max(problem.lhs.strip, problem.alongN.strip),
                            strips * mr);
  }

  /// A block holds whole units, and no more of them than its axis has.
  void chooseBlocks(Plan &c) const {
    auto block = [&](StringRef field, int64_t usual, int64_t unit,
                     int64_t size) {
      return unit * std::clamp<int64_t>(forced.get(field, usual) / unit, 1,
                                        divideCeilSigned(size, unit));
    };
    c.kc = forced.get<int64_t>("kc") >= k
               ? k
               : std::min(block("kc", chooseDepth(c), depthUnit(c), k), k);
    bool isInL1 = c.scheme == Scheme::Outer && c.rhs == Packing::InPlace &&
                  m > 2 * c.rows.front() && keepsPanelsInL1(c.columns.front());
    c.nc = block("nc",
                 (isInL1 ? isa.l1 * 2 / 3 / kFloatBytes : budgetOf(c)) / c.kc,
                 c.columns.front(), n);
    c.mc = block("mc", chooseHeight(c), c.rows.front(), m);
    c.prefetch =
        c.scheme == Scheme::Outer && forced.get("prefetch", shouldPrefetch(c));
    c.threads = symbolizeSharing(forced.get<std::string>("threads", ""))
                    .value_or(Sharing::Any);
  }

  const Problem &problem;
  const VectorIsa &isa;
  const Fields &forced;
  int64_t m, k, n;
  std::optional<Plan> best;
};

} // namespace

int64_t Plan::groupIn(const Problem &problem) const {
  return ProductForm::isGrouped(scheme, rhs) ? problem.group : 1;
}

PlanAttr Plan::toAttr(MLIRContext *context) const {
  return PlanAttr::get(context, scheme, rows, columns, mc, kc, nc, lhs, rhs,
                       prefetch, threads);
}

static Problem withColumns(Problem problem, int64_t count) {
  problem.n = {count, true, count};
  return problem;
}

Plan planEdge(const Problem &problem, const VectorIsa &isa, const Plan &plan) {
  Problem narrow = withColumns(
      plan.isTransposed ? problem.transposed() : problem, plan.edge);
  // So few columns are not transposed in registers.
  if (!narrow.rhs.runsAlongK)
    narrow.rhs.copy.alongK = static_cast<double>(isa.lanes);
  Fields dots{{"scheme", "dot"},
              {"threads", stringifySharing(plan.threads).str()}};
  return *Planner(narrow, isa, dots).plan();
}

/// A last vector that is mostly empty costs as much as a full one.
static std::optional<Plan> planWithEdge(const Problem &problem,
                                        const VectorIsa &isa,
                                        const Fields &forced) {
  std::optional<Plan> whole = Planner(problem, isa, forced).plan();
  int64_t edge = problem.n.size % isa.lanes;
  std::optional<bool> wanted = forced.get<bool>("edge_dots");
  if (wanted == false || !problem.n.isExact || edge == 0 ||
      edge > isa.lanes / 2 || edge == problem.n.size ||
      !problem.lhs.loadsAlongK || problem.rhs.panel > 0 ||
      !problem.alongN.isDirect)
    return whole;
  Problem rest = withColumns(problem, problem.n.size - edge);
  std::optional<Plan> split = Planner(rest, isa, forced).plan();
  if (!split || split->scheme != Scheme::Outer)
    return whole;
  split->edge = edge;
  split->cycles += planEdge(problem, isa, *split).cycles + 100;
  return wanted || !whole || split->cycles < 0.98 * whole->cycles ? split
                                                                  : whole;
}

std::optional<Plan> planMatmul(const Problem &problem, const VectorIsa &isa,
                               const Fields &forced) {
  std::optional<bool> transposes = forced.get<bool>("transposed");
  std::optional<Plan> plain;
  if (transposes != true)
    plain = planWithEdge(problem, isa, forced);
  if (transposes == false)
    return plain;
  std::optional<Plan> turned = planWithEdge(problem.transposed(), isa, forced);
  // The estimates are rough, so only a clear gain counts.
  if (!turned || (plain && turned->cycles >= 0.97 * plain->cycles))
    return plain;
  turned->isTransposed = true;
  return turned;
}

} // namespace fractile
