//===- OuterKernels.cpp - Micro-kernels with vectors along N --------------===//
//
// The sums of a register tile stay in registers for all of K.
//
//   %sums:24 = scf.for %k ... iter_args(<zeros>) {
//     %b = llvm.load ... : vector<16xf32>         // for each vector of a row
//     %a = vector.broadcast ...                   // for each row
//     vector.fma %a, %b, %sum                     // for each pair
//   }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/cpu/matmul/Images.h"
#include "compiler/cpu/matmul/RegisterTiles.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Prefetcher.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

/// The steps along K between one batch of prefetches and the next.
constexpr int64_t kStepsPerTurn = 32;

/// How many steps ahead a panel of B is fetched from L2 into L1.
constexpr int64_t kPanelLead = 8;

/// How many bytes ahead a panel is fetched from memory.
constexpr int64_t kStreamLead = 4096;

namespace {
class OuterKernels : public RegisterTiles {
public:
  using RegisterTiles::RegisterTiles;

  void generate() {
    for (const Node &leaf : leavesOf(mma.getRhs()))
      if (Access access = Access::of(leaf.tile);
          plan.getRhs() == Packing::InPlace && access.rank() == 2 &&
          access.layoutAlong(1).isBlocked() && access.repeatAlong(0) == 1)
        streamed.push_back(access);
    forEachTile([&](bool isMain) {
      isMainTile = isMain;
      return lhs.isUnfolded() ? sumOverImage() : inRows(sumOverDepth());
    });
  }

private:
  /// Weights that were packed long ago come from memory, one panel after
  /// another.
  void prefetchPanels(const LinearForm &k) {
    for (const Access &panels : streamed)
      for (size_t i = 0; i < columns.size(); ++i)
        if (i * isa.lanes * panels.pitchAlong(1) % kLineBytes == 0)
          prefetchLines(
              *this,
              offsetBy(address(panels, {k, columns[i].offset}), kStreamLead), 1,
              CacheLevel::L1);
  }

  /// The main tiles that a block is counted on to have: an even cut of many may
  /// be a panel short.
  int64_t tilesAcross() const {
    int64_t panels = plan.getNc() / plan.getNr();
    return panels > 2 ? panels - 1 : panels;
  }
  int64_t turnsPerTile() const {
    return llvm::divideCeilSigned(plan.getKc(), kStepsPerTurn * form.depth());
  }
  int64_t countTurns() const {
    return plan.getMc() / plan.getMr() * tilesAcross() * turnsPerTile();
  }

  /// `index` counts groups along K.
  Value readGroups(Value operand, Forms index, unsigned kAxis,
                   const Lanes &lanes) {
    if (form.group() == 1)
      return convertInteger(*this, read(operand, index, 1, lanes),
                            typeOf(operand).getElementType(), form.lhs);
    index[kAxis] = index[kAxis] * form.group();
    return loadBits(address(Access::of(operand), index), getI32Type(), lanes);
  }

  Value readColumn(size_t j, const LinearForm &k) {
    return readGroups(mma.getRhs(), {k, columns[j].offset}, 0,
                      plan.getRhs() != Packing::InPlace ? Lanes::full(isa.lanes)
                                                        : columns[j].lanes);
  }

  void prefetchRhs(const LinearForm &k) {
    if (plan.getPrefetch() && isMainTile && !isComputed(mma.getRhs()) &&
        plan.getKc() * plan.getNc() * 4 > isa.l1)
      prefetchLines(*this,
                    address(rhs, {(k + kPanelLead) * form.depth(),
                                  columns.front().offset}),
                    plan.getNr() * form.depth() * rhs.elementBytes(),
                    CacheLevel::L1);
    prefetchPanels(k * form.depth());
  }

  void step(Sums &sums, const LinearForm &k) {
    prefetchRhs(k);
    if (form.instruction->side == 2)
      return stepInSquares(sums, k * 2);
    multiplyAdd(
        form, sums, rows.size(),
        [&](size_t i) {
          return splat(
              readGroups(mma.getLhs(), {rows[i], k}, 1, Lanes::full(1)),
              isa.lanes);
        },
        [&](size_t j) { return readColumn(j, k); });
  }

  /// Each 128 bits take the same four lanes of theirs, which count from 4 in
  /// `b`.
  Value shuffleWithin(Value a, Value b, std::array<int64_t, 4> picks) {
    return shuffle(a, b,
                   llvm::map_to_vector(llvm::seq(isa.lanes), [&](int64_t lane) {
                     int64_t pick = picks[lane % 4];
                     return pick / 4 * isa.lanes + lane / 4 * 4 + pick % 4;
                   }));
  }

  /// For instructions of two rows by two columns. An odd row is taken twice.
  void stepInSquares(Sums &sums, const LinearForm &k) {
    multiplyAdd(
        form, sums, llvm::divideCeil(rows.size(), 2),
        [&](size_t pair) {
          auto two = [&](size_t i) {
            return readGroups(mma.getLhs(),
                              {rows[std::min(i, rows.size() - 1)], k}, 1,
                              Lanes::full(2));
          };
          return shuffle(
              two(2 * pair), two(2 * pair + 1),
              llvm::map_to_vector(llvm::seq(isa.lanes),
                                  [](int64_t lane) { return lane % 4; }));
        },
        [&](size_t half) {
          int64_t at = half % 2 == 0 ? 0 : 2;
          return shuffleWithin(readColumn(half / 2, k),
                               readColumn(half / 2, k + 1),
                               {at, at + 4, at + 1, at + 5});
        });
  }

  Sums inRows(const Sums &squares) {
    if (form.instruction->side == 1)
      return squares;
    Sums sums;
    for (int64_t row = 0; row < std::ssize(rows); ++row)
      for (size_t j = 0; j < columns.size(); ++j) {
        size_t first = (row / 2 * columns.size() + j) * 2;
        int64_t at = row % 2 * (form.isSwapped() ? 1 : 2);
        int64_t next = at + (form.isSwapped() ? 2 : 1);
        sums.push_back(shuffleWithin(squares[first], squares[first + 1],
                                     {at, next, at + 4, next + 4}));
      }
    return sums;
  }

  Sums noSums() {
    return zeros(llvm::alignTo(rows.size(), form.instruction->side) *
                     columns.size(),
                 form.sumType());
  }

  /// Each row is a place in the image, and each step along K a distance from
  /// it.
  Sums sumOverImage() {
    IndexMap windows(*this, lhs);
    SmallVector<Value> places =
        llvm::map_to_vector(rows, [&](const LinearForm &row) {
          IndexMap own = windows;
          own.select(*this, 0, row);
          return address(own.source, own.offsets);
        });
    auto bytesTo = [&](const LinearForm &number) {
      IndexMap own = windows;
      own.offsets.assign(own.offsets.size(), 0);
      own.advance(*this, own.axes[1].digits, number);
      LinearForm bytes;
      for (auto [axis, offset] : llvm::enumerate(own.offsets))
        bytes += multiply(offset, strideAlong(own.source, axis));
      return bytes;
    };
    int64_t unit = plan.getUnit();
    int64_t unrolled = unrolledSteps(unit);
    return fold(
        divide(lhs.sizes[1], unit), noSums(),
        [&](Sums &sums, const LinearForm &run) {
          LinearForm start = bytesTo(windows.axes[1].start + run * unit);
          sums = fold(
              unit / unrolled, sums,
              [&](Sums &partial, const LinearForm &trip) {
                // One register for all the rows.
                LinearForm bytes =
                    start + multiply(trip, bytesTo(1) * unrolled);
                bytes = bytes.asConstant() ? bytes
                                           : LinearForm::ofAtom(value(bytes));
                for (int64_t copy = 0; copy < unrolled; ++copy) {
                  LinearForm k = run * unit + trip * unrolled + copy;
                  prefetchRhs(k);
                  multiplyAdd(
                      form, partial, rows.size(),
                      [&](size_t i) {
                        return splat(
                            loadBits(offsetBy(places[i], bytes + bytesTo(copy)),
                                     form.lhs, Lanes::full(1)),
                            isa.lanes);
                      },
                      [&](size_t j) { return readColumn(j, k); });
                }
              });
        });
  }

  Sums sumOverDepth() {
    LinearForm depth = form.depth() == 1
                           ? lhs.sizes[1]
                           : ceilDivide(lhs.sizes[1], form.depth());
    if (!isMainTile)
      return fold(depth, noSums(),
                  [&](Sums &sums, const LinearForm &k) { step(sums, k); });

    // Steps from `first` on, `unroll` to a trip.
    int64_t unroll = isa.unroll;
    auto run = [&](Sums &sums, const LinearForm &first,
                   const LinearForm &trips) {
      sums = fold(trips, sums, [&](Sums &partial, const LinearForm &trip) {
        for (int64_t copy = 0; copy < unroll; ++copy)
          step(partial, first + trip * unroll + copy);
      });
    };
    Sums sums = noSums();
    LinearForm trips = divide(depth, unroll);
    if (prefetcher.isIdle()) {
      run(sums, 0, trips);
    } else {
      int64_t tripsPerTurn = kStepsPerTurn / unroll;
      LinearForm tile = divide(rows.front(), plan.getMr()) * tilesAcross() +
                        divide(columns.front().offset, plan.getNr());
      sums = fold(ceilDivide(trips, tripsPerTurn), sums,
                  [&](Sums &partial, const LinearForm &turn) {
                    prefetcher.takeTurn(tile * turnsPerTile() + turn);
                    run(partial, turn * kStepsPerTurn,
                        min(tripsPerTurn, trips - turn * tripsPerTurn));
                  });
    }
    if (knownDivisor(depth) % unroll == 0)
      return sums;
    return fold(depth - trips * unroll, sums,
                [&](Sums &partial, const LinearForm &i) {
                  step(partial, trips * unroll + i);
                });
  }

  ProductForm form = ProductForm::of(plan, mma.getLhs(), mma.getRhs(), isa);
  Prefetcher prefetcher{*this, mma.getUpcoming(), countTurns()};
  SmallVector<Access, 1> streamed;
  bool isMainTile = false;
};
} // namespace

void buildOuterKernels(MmaOp mma) {
  if (instructionNamed(mma.getPlan().getInstruction(), isaOf(mma))
          ->hasMatrices())
    buildMatrixKernels(mma);
  else
    OuterKernels(mma).generate();
}

} // namespace fractile
