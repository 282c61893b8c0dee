//===- Planner.cpp - Chooses how to run one matmul on a CPU ---------------===//
//
// Every register tile that fits is tried with each way to pack and a few cache
// blocks, and the lowest estimate wins. A block of B stays in L1 or L2, and
// strips of A pass over it.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/matmul/Planner.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace fractile {

using namespace cpu;
using namespace tile;

using Steps = Plan::Steps;

constexpr int64_t kShallowestBlock = 8, kDeepestBlock = 4096;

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
    auto named = forced.get<std::string>("instruction");
    for (const Multiplier &multiplier : problem.lhs.multipliers) {
      const Instruction *row = multiplier.instruction;
      if (named ? row == instructionNamed(*named, isa) : row->isIn(isa))
        planWith(multiplier);
    }
    return best;
  }

private:
  void planWith(const Multiplier &multiplier) {
    auto allows = [&](Scheme scheme) {
      return symbolizeScheme(forced.get<std::string>("scheme", ""))
                     .value_or(scheme) == scheme &&
             (scheme == Scheme::Scaled) == (multiplier.scaledGroup > 0);
    };
    bool takesVectors = !multiplier.shifts &&
                        multiplier.instruction->side == 1 &&
                        multiplier.instruction->factors != Factors::BFloat;
    if (multiplier.instruction->hasMatrices()) {
      if (allows(Scheme::Outer))
        considerMatrices(multiplier);
      return;
    }
    auto nr = forced.get<int64_t>("nr");
    for (int64_t mr : range(forced.get<int64_t>("mr"), kMostRows, m)) {
      for (int64_t vectors :
           range(nr ? std::optional(divideCeilSigned(*nr, isa.lanes)) : nr,
                 kMostVectors, divideCeilSigned(n, isa.lanes)))
        if (allows(Scheme::Outer))
          considerOuter(multiplier, mr, vectors);
        else if (allows(Scheme::Scaled))
          considerScaled(multiplier, mr, vectors);
      if (allows(Scheme::Dot) && takesVectors)
        for (int64_t width : range(nr, kMostDots, n))
          considerDot(multiplier, mr, width);
    }
  }

  /// The counts from `most` down, or else the forced one; none above `size`.
  static SmallVector<int64_t, 8> range(std::optional<int64_t> only,
                                       int64_t most, int64_t size) {
    int64_t last = std::min(only.value_or(most), size);
    return llvm::to_vector<8>(
        llvm::reverse(llvm::seq_inclusive<int64_t>(only ? last : 1, last)));
  }

  /// The packings that can be done, and are not ruled out by the forced field.
  SmallVector<Packing, 2> packings(StringRef field, bool canStay,
                                   bool canPack = true) const {
    std::optional<bool> packs = forced.get<bool>(field);
    SmallVector<Packing, 2> ways;
    if (canStay && packs != true)
      ways.push_back(Packing::InPlace);
    if (packs.value_or(canPack || !canStay))
      ways.push_back(Packing::PerBlock);
    return ways;
  }

  /// A product of several instructions takes registers on its way to the sum.
  bool fitsRegisters(const Multiplier &multiplier, int64_t mr, int64_t vectors,
                     int64_t more = 0) const {
    const Instruction &row = *multiplier.instruction;
    // One row uses each vector of B once, and so holds only one at a time.
    int64_t held =
        mr == 1 && row.side == 1 && more == 0 ? 1 : row.side * vectors;
    return divideCeilSigned(mr, row.side) * row.side * vectors + held +
               static_cast<int64_t>(
                   std::clamp(row.cost, 1.0,
                              row.emission < Emission::Narrow ? 2.0 : 3.0)) +
               more <=
           isa.registers;
  }

  void considerScaled(const Multiplier &multiplier, int64_t mr,
                      int64_t vectors) {
    // A vector of codes has a register before it is cut up, and one after.
    if (!fitsRegisters(multiplier, mr, vectors,
                       problem.rhs.codeBits == 4 ||
                               !multiplier.instruction->isInteger()
                           ? vectors
                           : 0) ||
        forced.get("pack_rhs", false))
      return;
    bool canStay = problem.lhs.isPlain && problem.lhs.loadsAlongK;
    for (Packing left : packings("pack_lhs", canStay, false))
      consider({Scheme::Scaled, multiplier, cover(problem.m, mr, 1),
                cover(problem.n, vectors * isa.lanes, isa.lanes), left,
                Packing::InPlace});
  }

  /// Only a pack makes groups, unless they were stored so.
  bool canRhsStay(const Multiplier &multiplier) const {
    const Instruction &row = *multiplier.instruction;
    return problem.rhs.loadsAlongOwn &&
           (row.group() == 1 ||
            (row.group() == problem.rhs.group &&
             row.factors != Factors::Pairs &&
             problem.k.divisor % (row.group() * row.side) == 0));
  }

  void considerOuter(const Multiplier &multiplier, int64_t mr,
                     int64_t vectors) {
    if (!fitsRegisters(multiplier, mr, vectors))
      return;
    Plan c{Scheme::Outer, multiplier, cover(problem.m, mr, 1),
           cover(problem.n, vectors * isa.lanes, isa.lanes)};
    bool canLhsStay =
        multiplier.group() == 1 && (problem.lhs.isPlain || problem.lhs.image);
    for (Packing left : packings("pack_lhs", canLhsStay))
      for (Packing right : packings("pack_rhs", canRhsStay(multiplier))) {
        c.lhs = left;
        c.rhs = right;
        consider(c);
      }
  }

  /// Two registers a side, or one where that covers it.
  void considerMatrices(const Multiplier &multiplier) {
    int64_t side = multiplier.instruction->side;
    int64_t mr = forced.get("mr", m > side ? 2 * side : side);
    int64_t nr = forced.get("nr", n > side ? 2 * side : side);
    if ((mr != side && mr != 2 * side) || (nr != side && nr != 2 * side))
      return;
    for (Packing left : packings("pack_lhs", false))
      for (Packing right : packings("pack_rhs", canRhsStay(multiplier)))
        consider({Scheme::Outer, multiplier, {mr}, {nr}, left, right});
  }

  void considerDot(const Multiplier &multiplier, int64_t mr, int64_t nr) {
    if (mr * nr + std::min(mr, nr) + 1 > isa.registers)
      return;
    for (Packing left : packings("pack_lhs", problem.lhs.loadsAlongK))
      for (Packing right : packings("pack_rhs", problem.rhs.loadsAlongK))
        consider({Scheme::Dot, multiplier, cover(problem.m, mr, 1),
                  cover(problem.n, nr, 1), left, right});
  }

  void consider(Plan c) {
    if (c.scheme == Scheme::Scaled)
      c.unit = c.multiplier.scaledGroup;
    else if (problem.lhs.image && c.lhs == Packing::InPlace)
      c.unit = problem.lhs.image->unit;
    if (best && leastCycles(problem, isa, c) >= best->cycles)
      return;
    c.mc = block("mc", chooseHeight(c), c.rows.front(), m);
    c.prefetch = c.scheme == Scheme::Outer &&
                 !c.multiplier.instruction->hasMatrices() &&
                 forced.get("prefetch", shouldPrefetch(c));
    c.threads = symbolizeSharing(forced.get<std::string>("threads", ""))
                    .value_or(Sharing::Any);
    for (int64_t depth : depths(c))
      for (int64_t budget : budgets(c)) {
        c.kc = depth;
        c.nc = block("nc", budget / depth, c.columns.front(), n);
        c.cycles = estimateCycles(problem, isa, c);
        if (!best || c.cycles < best->cycles)
          best = c;
      }
  }

  /// Prefetches take issue slots, and pay only for data from beyond L2, or for
  /// a stream of unaligned vectors from it.
  bool shouldPrefetch(const Plan &c) const {
    auto bytes = [](int64_t rows, int64_t columns) {
      return static_cast<double>(rows) * static_cast<double>(columns) *
             kFloatBytes;
    };
    bool isOnePanel = n <= c.columns.front();
    if (isOnePanel && c.rhs == Packing::InPlace && !isa.fitsL1(k, n))
      return true;
    return (c.rhs != Packing::InPlace || problem.rhs.panel > 0 || isOnePanel) &&
           bytes(m, k) + bytes(m, n) > 2 * static_cast<double>(isa.l2);
  }

  /// The elements of a block of B that stays in L2, and of one in L1.
  SmallVector<int64_t, 2> budgets(const Plan &c) const {
    // Codes that one strip reads need not stay anywhere.
    if (c.scheme == Scheme::Scaled)
      return {isa.l2 * 3 / problem.rhs.codeBits *
              (m <= c.rows.front() ? 16 : 1)};
    auto elements = [&](int64_t bytes) {
      return bytes / kFloatBytes * c.multiplier.group();
    };
    if (c.scheme == Scheme::Dot || m <= c.rows.front())
      return {elements(isa.l2 / 2)};
    return {elements(isa.l2 / 2), elements(isa.l1 * 2 / 3)};
  }

  /// Packs and dot products cut K between vectors.
  int64_t depthUnit(const Plan &c) const {
    if (c.unit > 1)
      return c.unit;
    bool isByRows = c.multiplier.group() == 1 && c.scheme == Scheme::Outer &&
                    c.lhs == Packing::InPlace && c.rhs == Packing::InPlace;
    return isByRows ? 4 : 16 * c.multiplier.group();
  }

  /// The blocks along K to try, the deepest first.
  SmallVector<int64_t, 12> depths(const Plan &c) const {
    int64_t unit = depthUnit(c), group = c.multiplier.group();
    if (std::optional<int64_t> kc = forced.get<int64_t>("kc"))
      return {kc >= k ? k : std::min(block("kc", 0, unit, k), k)};
    auto even = [&](int64_t most) {
      return std::min(balance(k, most, unit), k);
    };
    if (c.scheme == Scheme::Scaled)
      return {even(std::max<int64_t>(
          isa.l1 / 2 / kFloatBytes / c.rows.front() * group, 2048))};
    SmallVector<int64_t, 12> all;
    for (int64_t most = kDeepestBlock * group; most >= kShallowestBlock;
         most /= 2)
      if (all.empty() || even(most) != all.back())
        all.push_back(even(most));
    return all;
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
  int64_t block(StringRef field, int64_t usual, int64_t unit,
                int64_t size) const {
    return unit * std::clamp<int64_t>(forced.get(field, usual) / unit, 1,
                                      divideCeilSigned(size, unit));
  }

  const Problem &problem;
  const VectorIsa &isa;
  const Fields &forced;
  int64_t m, k, n;
  std::optional<Plan> best;
};

} // namespace

PlanAttr Plan::toAttr(MLIRContext *context) const {
  return PlanAttr::get(context, scheme, rows, columns, mc, kc, nc, lhs, rhs,
                       prefetch, threads, multiplier.instruction->name, unit);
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
      problem.rhs.codeBits > 0 || !problem.alongN.isDirect)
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
