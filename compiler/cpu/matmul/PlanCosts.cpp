//===- PlanCosts.cpp - Estimates the cycles of a plan ---------------------===//
//
// The sum of what the micro-kernels take, what the packs take, and the waits
// for memory that neither hides. The core has two FMA units and two load ports,
// and `Core` has its other rates. The weights are fitted to timings of many
// plans; the benchmark `regret` shows how well they choose.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/matmul/Planner.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace fractile {

using namespace cpu;
using namespace tile;

constexpr int64_t kPageBytes = 4096;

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

static double real(int64_t count) { return static_cast<double>(count); }

/// The part of so many bytes that a cache does not keep from one pass to the
/// next.
static double missed(double bytes, int64_t capacity) {
  return std::clamp(bytes / real(capacity) - 0.7, 0.0, 1.0);
}

namespace {

class Estimator {
public:
  Estimator(const Problem &problem, const VectorIsa &isa, const Plan &plan,
            int64_t m, int64_t n)
      : problem(problem), isa(isa), c(plan), m(m), n(n) {}

  /// With every operand in L1, and one block.
  double least() const { return multiplyCycles({}); }

  double all() const {
    double multiplying = multiplyCycles(streams());
    if (c.scheme == Scheme::Scaled)
      return multiplying + copyCycles();
    return multiplying + copyCycles() + blockCycles() + lhsWait() +
           rhsWait(multiplying);
  }

private:
  /// The cycles that each vector of an operand takes to come from beyond L1.
  struct Streams {
    double lhs = 0, rhs = 0;
  };

  /// Whether B is read in place, a little of each row at a time.
  bool isRhsStrided() const {
    return c.scheme == Scheme::Outer && c.rhs == Packing::InPlace &&
           rhs.panel == 0 &&
           real(rhs.pitch) > real(c.columns.front()) * rhs.bytes;
  }

  double bytesOf(Packing packing, const Problem::Operand &operand) const {
    return packing == Packing::InPlace ? operand.bytes
                                       : sumBytes / real(row.group());
  }

  /// The room that a block of B takes in a cache. Rows whose pitch divides by a
  /// large power of two fall in few sets, and have no use for the others.
  double rhsRoom() const {
    double across = real(std::min(c.nc, n)) * bytesOf(c.rhs, rhs);
    if (isRhsStrided())
      across = std::max(across + 64, real(std::gcd(rhs.pitch, kPageBytes)));
    return real(c.kc) * across;
  }

  /// The cycles that a line takes from beyond L1, where each step along K has
  /// one of its own: those that fall in one set are fetched one after another.
  double crowdedLineCycles(int64_t pitch, int64_t rows) const {
    double crowding = real(std::gcd(pitch, kPageBytes)) / kPageBytes;
    return 10 * crowding * std::clamp(real(rows) * crowding / 16, 0.0, 1.0);
  }

  Streams streams() const {
    double fromL2 = real(isa.lanes) / isa.core.l2BytesPerCycle;
    bool isDot = c.scheme == Scheme::Dot;
    double word = real(row.group());
    // One strip alone finds nothing of an earlier one.
    double room =
        m > c.rows.front() ? rhsRoom() : real(k) * real(n) * rhs.bytes;
    double right = bytesOf(c.rhs, rhs) * word * fromL2 * missed(room, l1);
    if (isRhsStrided())
      right *= 1.5 + 0.3 * std::min(real(rhs.pitch) / kPageBytes, 1.0) *
                         std::clamp(real(c.kc) / 56 - 1, 0.0, 1.0);
    // A line that two tiles share may be gone before the second reads it.
    if (int64_t width = c.columns.front() * static_cast<int64_t>(rhs.bytes);
        isRhsStrided() && width > 0)
      right *=
          real(static_cast<int64_t>(llvm::alignTo(width, 64))) / real(width);
    if (m > c.rows.front())
      right *= 1 + 3 * missed(room, l2);
    if (isRhsStrided()) {
      // The rows of the result are as wide, and want the same sets.
      int64_t rows = c.kc + c.rows.front() - 6;
      // An unaligned row of a tile reaches into one more line.
      double lines = real(c.columns.front()) * rhs.bytes / 64 + 0.75;
      right = std::max(
          right, crowdedLineCycles(rhs.pitch, rows) * lines *
                     missed(real(k) * real(n) * rhs.bytes, l1) /
                     real(divideCeilSigned(c.columns.front(), isa.lanes)));
    }
    // A strip of A shares L1 with the part of B that passes by.
    double strip = real(c.rows.front() * c.kc) * bytesOf(c.lhs, lhs);
    double left = sumBytes * fromL2 * missed(2.5 * strip, l1) /
                  real(isDot ? 1 : isa.lanes);
    // Along M, each step has a line of its own.
    if (!isDot && c.lhs == Packing::InPlace && !lhs.runsAlongK && !lhs.image)
      left +=
          std::max(4 * sumBytes * fromL2, crowdedLineCycles(lhs.pitch, c.kc)) /
          real(c.rows.front()) * missed(real(k) * real(m) * lhs.bytes, l1);
    // So it has in an image, and those lines may fall in few sets.
    if (isImage() && lhs.image->stepBytes >= 64)
      left += 32 * fromL2 / real(c.rows.front()) *
              missed(real(c.kc) *
                         real(std::max<int64_t>(
                             std::gcd(lhs.image->stepBytes, kPageBytes), 64)),
                     l1);
    return {left, right};
  }

  double scaledTileCycles(double rows, double columns) const {
    const Instruction &row = *c.multiplier.instruction;
    double sums = rows * columns;
    bool areNibbles = problem.rhs.codeBits == 4;
    auto steps = static_cast<double>(c.unit) / static_cast<double>(row.group());
    // Sums that wait in 16 bits spare an instruction.
    double cost = areNibbles && row.emission >= Emission::Narrow ? row.cost - 1
                                                                 : row.cost;
    double decoding =
        row.isInteger() ? 1.5
        : areNibbles && 4 * sums <= static_cast<double>(isa.registers)
            ? 2.25 + sums / 16
            : 3;
    double arithmetic = steps * (sums * cost + columns * decoding) + 4 * sums;
    double loads = steps * (rows + columns / 2) + 2 * (sums + rows);
    double multiplying =
        steps * sums *
        (row.emission >= Emission::Narrow && !areNibbles ? 2 : 1) / 2;
    double waiting =
        row.emission == Emission::Accumulates ? steps * isa.core.fmaLatency : 0;
    // Shifts and conversions have only some of the pipes.
    double pipes =
        row.isInteger() ? isa.core.vectorPipes : (isa.core.vectorPipes + 1) / 2;
    return (std::max({arithmetic / pipes, multiplying, waiting, loads / 2,
                      (arithmetic + loads + 4) / isa.core.issueWidth}) +
            std::max(isa.core.loadStall, row.isInteger() ? 0.1 : 0.35) * loads +
            2) *
           static_cast<double>(divideCeilSigned(k, c.unit));
  }

  /// Of the registers' rows and columns, those that are wanted alone are
  /// stored.
  double matrixCycles(const Streams &streams) const {
    double rows = real(divideCeilSigned(m, row.side));
    double columns = real(divideCeilSigned(n, row.side));
    double strips = real(divideCeilSigned(m, c.rows.front()));
    double step =
        real(row.side) *
        std::max({rows * columns, strips * columns * streams.rhs,
                  3 * strips * real(divideCeilSigned(n, c.columns.front()))});
    return step * real(divideCeilSigned(k, row.side * row.group())) +
           vectorsIn(m, n) + 150 * strips;
  }

  /// The cycles of one register tile over all of K.
  double tileCycles(int64_t height, int64_t width,
                    const Streams &streams) const {
    bool isDot = c.scheme == Scheme::Dot;
    auto rows = static_cast<double>(llvm::alignTo(height, row.side));
    double columns = real(isDot ? width : divideCeilSigned(width, isa.lanes));
    if (c.scheme == Scheme::Scaled)
      return scaledTileCycles(rows, columns) + 15;
    auto widenings = [&](Packing packing, const Problem::Operand &operand) {
      bool isAsStored = operand.image || (row.group() > 1 && !isDot);
      return packing == Packing::InPlace && !isAsStored ? 2 * operand.widening
                                                        : 0.0;
    };
    double sums = rows * columns;
    double arithmetic = sums * costOn(row, isa) + rows * widenings(c.lhs, lhs) +
                        columns * widenings(c.rhs, rhs);
    // A vector of the caller's is seldom aligned, and may take two loads.
    auto loadsOf = [&](Packing packing, const Problem::Operand &operand) {
      return packing == Packing::InPlace && operand.panel == 0
                 ? 1 + (isDot ? 2 : 1) * isa.core.splitLoads
                 : 1;
    };
    double loads = rows * (isDot ? loadsOf(c.lhs, lhs) : 1) +
                   columns * loadsOf(c.rhs, rhs);
    // With no register to spare, one step cannot load while the last computes.
    if (sums + std::min(rows, columns) + 1 >= real(isa.registers))
      arithmetic += 1;
    double streaming = rows * streams.lhs + columns * streams.rhs;
    // Short of these limits, fewer loads still mean fewer stalls.
    double step = std::max({arithmetic / 2, loads / 2, isa.core.fmaLatency,
                            (arithmetic + loads + 2) / 4, streaming}) +
                  isa.core.loadStall * loads + 0.08 * streaming +
                  (isRhsStrided() ? 0.4 * columns * streams.rhs : 0);
    double steps =
        real(divideCeilSigned(k, (isDot ? isa.lanes : 1) * row.group()));
    double walking = c.unit > 1 || isImage() ? 2 * steps / real(c.unit) : 0;
    return steps * step + walking;
  }

  bool isImage() const { return lhs.image && c.lhs == Packing::InPlace; }

  double multiplyCycles(const Streams &streams) const {
    if (row.hasMatrices())
      return matrixCycles(streams);
    double cycles = 0;
    forEachTile(m, c.rows, [&](int64_t height, double down) {
      forEachTile(n, c.columns, [&](int64_t width, double across) {
        cycles += down * across * tileCycles(height, width, streams);
      });
    });
    if (c.multiplier.shifts)
      cycles += tileCycles(1, c.columns.front(), streams) *
                real(divideCeilSigned(n, c.columns.front()));
    return cycles;
  }

  /// Each block along K starts and ends every tile, and goes over the sums.
  double blockCycles() const {
    double blocks = real(divideCeilSigned(k, c.kc));
    double strips = real(divideCeilSigned(m, c.rows.front()));
    double across = real(divideCeilSigned(n, c.columns.front()));
    double pass =
        c.scheme == Scheme::Dot
            ? 25 * strips * across + 2 * real(m) * real(n)
            : (row.hasMatrices() ? 200 : 6) * strips * across + vectorsIn(m, n);
    // Each row of an image is found by divisions.
    if (isImage())
      pass += 3 * real(m) * across;
    pass += 10 * strips * real(divideCeilSigned(n, c.nc));
    double band = sumBytes * real(m) * real(std::min(c.nc, n));
    double again =
        real(m) * real(n) * sumBytes *
        (0.7 / (sumBytes * real(isa.lanes)) +
         missed(band + rhsRoom(), l1) / isa.core.l2BytesPerCycle +
         0.3 * missed(band + rhsRoom(), l2) / isa.core.memoryBytesPerCycle);
    // Narrow blocks write each row of the result in short pieces.
    double pieces =
        real(m) * real(divideCeilSigned(n, c.nc) - 1) * (1 + 60 * farShare());
    return blocks * pass + (blocks - 1) * again + pieces;
  }

  /// The part of the operands that comes from beyond L2.
  double farShare() const {
    return missed(real(k) * (real(m) * lhs.bytes + real(n) * rhs.bytes) +
                      sumBytes * real(m) * real(n),
                  l2);
  }

  /// The prefetcher takes some lines to find each run.
  double fromMemory(double bytes, double run) const {
    return bytes * (1 + 256 / run) / isa.core.memoryBytesPerCycle;
  }

  /// Each block of B has A fetched again.
  double lhsWait() const {
    double bytes = real(m) * real(k) * lhs.bytes;
    // Windows overlap, but less so within one block along K.
    if (lhs.image)
      bytes = std::min(bytes, lhs.image->reach * lhs.bytes *
                                  std::max(real(k) / real(c.kc) / 3, 1.0));
    double passes = real(divideCeilSigned(n, c.nc));
    double far = farShare() + (passes - 1) * missed(bytes + rhsRoom(), l2);
    double run = lhs.image         ? 1024
                 : !lhs.runsAlongK ? real(c.mc) * lhs.bytes
                 : c.kc < k        ? real(c.kc) * lhs.bytes
                                   : bytes;
    return 0.2 * bytes * passes * missed(bytes + rhsRoom(), l1) /
               isa.core.l2BytesPerCycle +
           (c.prefetch && lhs.runsAlongK ? 0.55 : 0.7) * far *
               fromMemory(bytes, run + 1);
  }

  /// A pack waits for all of B. In place, the first strip works meanwhile, but
  /// the prefetcher follows only so many rows at once.
  double rhsWait(double multiplying) const {
    double bytes = real(k) * real(n) * rhs.bytes;
    bool isAlongK = rhs.runsAlongK && !rhs.loadsAlongOwn;
    bool isWhole = rhs.panel > 0 || (isAlongK ? c.kc >= k : c.nc >= n);
    double run = real(isAlongK ? c.kc : c.nc) * rhs.bytes;
    double wait = farShare() * fromMemory(bytes, (isWhole ? bytes : run) + 1);
    double near = bytes * missed(bytes, l1) / isa.core.l2BytesPerCycle;
    if (c.rhs != Packing::InPlace)
      return (isAlongK ? 1 + 0.5 : 1) * wait + 0.5 * near +
             real(k) * real(n) * bytesOf(c.rhs, rhs) * missed(rhsRoom(), l1) /
                 isa.core.l2BytesPerCycle;
    if (isRhsStrided()) {
      double pages = real(c.kc) * std::min(real(rhs.pitch) / kPageBytes, 1.0);
      double lost =
          std::clamp(std::log2(pages / isa.core.streams) / 3, 0.0, 1.0);
      wait *= 1 + 0.75 * lost;
    }
    double first = multiplying / real(divideCeilSigned(m, c.rows.front()));
    return std::max(wait - first, 0.0) + 0.5 * std::min(wait, first) +
           0.15 * near * (1 - missed(rhsRoom(), l1));
  }

  double vectorsIn(int64_t rows, int64_t columns) const {
    return real(rows) * real(columns) / real(isa.lanes);
  }

  double copyCycles() const {
    // A pack hides one conversion behind its loads and stores, but no more.
    auto pack = [&](const Problem::Operand &operand, double copy) {
      return 2 * copy + 0.5 * std::max(copy - 2, 0.0) +
             (c.scheme == Scheme::Scaled
                  ? 0
                  : std::max(operand.widening - 1.5, 0.0) / 2);
    };
    double cycles = 0;
    if (isImage())
      cycles += vectorsIn(lhs.image->copied, 1) * 4;
    bool keepsGrain =
        lhs.loadsAlongOwn && canKeepGrain(c.scheme, c.mc, c.kc, isa);
    // Each block of B has A packed again.
    if (c.lhs == Packing::PerBlock)
      cycles += (vectorsIn(m, k) *
                     pack(lhs, 1.2 * (keepsGrain ? lhs.copy.alongOwn
                                                 : lhs.copy.alongK)) /
                     real(row.group()) +
                 2 * real(m) * real(divideCeilSigned(k, c.kc))) *
                real(divideCeilSigned(n, c.nc));
    if (c.rhs == Packing::PerBlock) {
      // Panels that it cuts differently have their lines read again.
      bool recuts = rhs.panel > 0 && c.columns.front() % rhs.panel != 0;
      cycles += vectorsIn(k, n) *
                    (pack(rhs, c.scheme == Scheme::Dot ? rhs.copy.alongK
                                                       : rhs.copy.alongOwn) +
                     (recuts ? 2 : 0)) +
                1.25 * real(k) * real(divideCeilSigned(n, c.nc));
    }
    if (c.scheme != Scheme::Dot)
      cycles += vectorsIn(m, n) * problem.alongN.cycles * 2.4;
    return cycles;
  }

  const Problem &problem;
  const VectorIsa &isa;
  const Plan &c;
  const Instruction &row = *c.multiplier.instruction;
  const Problem::Operand &lhs = problem.lhs, &rhs = problem.rhs;
  double sumBytes = real(problem.sumBytes);
  /// In bytes, whatever the elements.
  int64_t l1 = isa.l1 * problem.sumBytes / kFloatBytes;
  int64_t l2 = isa.l2 * problem.sumBytes / kFloatBytes;
  int64_t m, n, k = problem.k.size;
};

} // namespace

/// One plan serves a whole class of few rows, so both its ends count.
static double overSizes(const Problem &problem, const VectorIsa &isa,
                        const Plan &plan, double (Estimator::*cycles)() const) {
  auto fewest = [](const Problem::Extent &extent) {
    return extent.isOpen() && extent.size <= 16 ? extent.least : extent.size;
  };
  auto at = [&](int64_t m, int64_t n) {
    return (Estimator(problem, isa, plan, m, n).*cycles)();
  };
  double most = at(problem.m.size, problem.n.size);
  int64_t m = fewest(problem.m), n = fewest(problem.n);
  return m == problem.m.size && n == problem.n.size
             ? most
             : std::sqrt(most * at(m, n));
}

double leastCycles(const Problem &problem, const VectorIsa &isa,
                   const Plan &plan) {
  return overSizes(problem, isa, plan, &Estimator::least);
}

double estimateCycles(const Problem &problem, const VectorIsa &isa,
                      const Plan &plan) {
  return overSizes(problem, isa, plan, &Estimator::all);
}

} // namespace fractile
