//===- Planner.cpp - Chooses how to run one matmul on a CPU ---------------===//
//
// Every register tile that fits is costed on a model of a core with two FMA
// units and two load ports. Cache blocks then follow from the winner: a block
// of B stays in L2, and strips of A pass over it.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/Planner.h"

#include "compiler/cpu/Products.h"
#include "compiler/support/Choices.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace fractile {

using namespace tile;

using Steps = Plan::Steps;

/// More rows than this, at a power-of-two pitch, overflow one set of L1.
constexpr int64_t kMostRows = 8;
constexpr int64_t kMostVectors = 8;
constexpr int64_t kMostDots = 8;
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
    bool lhsStays = lhs.runsAlongK || fitsL1(m, k);
    // A pack costs about what two passes over B in place do, unless those must
    // each do much to it.
    const Problem::Operand &rhs = problem.rhs;
    bool rhsStays =
        m <= 2 * mr || keepsPanelsInL1(vectors * isa.lanes) ||
        (rhs.isPlainF32 && (fitsL1(k, n) || n <= vectors * isa.lanes)) ||
        (rhs.panel == vectors * isa.lanes && (rhs.widening == 0 || m <= 16));
    // For so few rows memory is the limit, and a pack would not overlap with
    // it.
    bool isLight = rhs.widening <= 2 && !problem.isInteger;
    bool streams = m <= 4 && rhs.widening < 8;
    for (Packing left :
         packings("pack_lhs", lhs.isPlainF32, !lhsStays, lhsStays))
      for (Packing right : packings("pack_rhs", rhs.loadsAlongOwn,
                                    !streams && !(rhsStays && isLight) &&
                                        !(isLight && rhs.panel > 0 && m <= 16),
                                    rhsStays)) {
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

  bool fitsL1(int64_t rows, int64_t columns) const {
    return rows <= isa.l1 / kFloatBytes / columns;
  }

  /// Whether a small product can do without a pack, by taking B a few panels at
  /// a time while A passes by from L2. Some pitches would use few sets of L1.
  bool keepsPanelsInL1(int64_t nr) const {
    const Problem::Operand &rhs = problem.rhs;
    return rhs.isPlainF32 && problem.lhs.isPlainF32 && rhs.pitch < 4096 &&
           rhs.pitch % 1024 != 0 && m <= 256 &&
           m <= isa.l2 / 4 / kFloatBytes / k &&
           fitsL1(k, divideCeilSigned(nr * 3, 4));
  }

  void consider(Plan c) {
    chooseBlocks(c);
    c.cycles = multiplyCycles(c) + copyCycles(c);
    if (!best || c.cycles < best->cycles)
      best = std::move(c);
  }

  int64_t groupOf(const Plan &c) const {
    return ProductForm::isGrouped(c.scheme, c.rhs) ? problem.group : 1;
  }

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
                      ((fitsL1(k, n) ? 0 : columns) +
                       (isDot && !fitsL1(height, 2 * c.kc) ? rows : 0));
    // Short of these limits, fewer loads still mean fewer stalls.
    double step =
        std::max({arithmetic / 2, loads / 2, kFmaLatency,
                  (arithmetic + loads + 2) / 4, streamed / kL2BytesPerCycle}) +
        0.05 * loads;
    auto steps = static_cast<double>(
        divideCeilSigned(k, (isDot ? isa.lanes : 1) * groupOf(c)));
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
                                         : !rhs.loadsAlongOwn && rhs.isPlainF32;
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
    return isa.l2 / 2 / kFloatBytes * groupOf(c);
  }

  /// Packs and dot products cut K between vectors.
  int64_t depthUnit(const Plan &c) const {
    bool isByRows = c.scheme == Scheme::Outer && c.lhs == Packing::InPlace &&
                    c.rhs == Packing::InPlace;
    return isByRows ? 4 : 16 * groupOf(c);
  }

  int64_t chooseDepth(const Plan &c) const {
    int64_t budget = budgetOf(c);
    // Deeper blocks go over the sums less often, but over A more often.
    int64_t depth = (isa.l2 >= (1 << 20) ? 512 : 256) * groupOf(c);
    if (c.scheme == Scheme::Dot)
      // A strip of A stays in L1, unless that would cut up B's rows in memory.
      depth = n > c.columns.front() && n <= isa.l2 / kFloatBytes / k
                  ? isa.l1 / 2 / kFloatBytes / c.rows.front() * groupOf(c)
                  : 4096;
    else if (c.rhs == Packing::InPlace && problem.rhs.panel > 0)
      depth = m <= kMostRows ? 4096 : 2 * depth;
    // Few rows at a time, so that the prefetcher can follow them. One row of
    // sums is cheap to go over again.
    else if (c.rhs == Packing::InPlace && m == 1 && n > c.columns.front() &&
             k > 2 * budget / n)
      depth = problem.rhs.isPlainF32 ? 8 : 16;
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

CpuPlanAttr Plan::toAttr(MLIRContext *context) const {
  return CpuPlanAttr::get(context, scheme, rows, columns, mc, kc, nc, lhs, rhs,
                          prefetch, threads);
}

Fields Plan::toFields() const {
  return {{"transposed", isTransposed},
          {"scheme", stringifyScheme(scheme).str()},
          {"mr", rows.front()},
          {"nr", columns.front()},
          {"mc", mc},
          {"kc", kc},
          {"nc", nc},
          {"pack_lhs", lhs != Packing::InPlace},
          {"pack_rhs", rhs != Packing::InPlace},
          {"edge_dots", edge > 0},
          {"prefetch", prefetch},
          {"threads", stringifySharing(threads).str()}};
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

TilingSpace spaceOfMatmul(const Problem &problem, const VectorIsa &isa,
                          const Plan &chosen) {
  int64_t widest = std::max(problem.m.size, problem.n.size);
  auto blocks = [&](int64_t size, int64_t least, int64_t most, int64_t own) {
    std::vector<int64_t> sizes = sizesUpTo(2 * size, least, most);
    sizes.push_back(own);
    return toSettings(sizes);
  };
  std::vector<int64_t> widths{1, 2, 3, 4, 6, kMostDots};
  for (int64_t vectors : llvm::seq_inclusive<int64_t>(1, kMostVectors))
    widths.push_back(vectors * isa.lanes);
  std::vector<Setting> flags{false, true};
  return {"",
          {{"transposed", flags},
           {"scheme", {"outer", "dot"}},
           {"mr", toSettings(llvm::to_vector(
                      llvm::seq_inclusive<int64_t>(1, kMostRows)))},
           {"nr", toSettings(widths)},
           {"pack_lhs", flags},
           {"pack_rhs", flags},
           {"edge_dots", flags},
           {"kc", blocks(problem.k.size, 8, 4096, chosen.kc)},
           {"nc", blocks(widest, 64, 4096, chosen.nc)},
           {"mc", {int64_t{1}, int64_t{48}, int64_t{192}, chosen.mc}},
           {"prefetch", flags},
           {"threads", {"any", "rows", "columns", "none"}}},
          {chosen.toFields(), chosen.cycles},
          [=](const Fields &fields) -> std::optional<TilingSpace::Point> {
            if (std::optional<Plan> plan = planMatmul(problem, isa, fields))
              return TilingSpace::Point{plan->toFields(), plan->cycles};
            return std::nullopt;
          }};
}

} // namespace fractile
