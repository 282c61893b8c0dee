//===- LowerReductions.cpp - Generates vector loops for reductions --------===//
//
// Needs reductions along one axis. Vectors run along the axis on which the
// leaves are contiguous. If that is the reduced axis, their lanes are folded at
// the end; if not, each lane is a result of its own.
//
//   out = sum(x)   ->   %sums:4 = scf.for %j ... iter_args(<zeros>) {
//                         <load and add four vectors>
//                       }
//                       llvm.store <%sums, folded>
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Conversions.h"
#include "compiler/cpu/Elementwise.h"
#include "compiler/cpu/Functions.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERREDUCTIONS
#include "compiler/Passes.h.inc"

/// Independent sums, to hide the latency of each step.
constexpr int64_t kAccumulators = 4;

/// Rows that are far apart are taken this many at a time, so that the
/// hardware's prefetcher can follow each.
constexpr int64_t kRowsAtOnce = 16;
constexpr int64_t kFarBytes = 1024;

namespace {

class ReductionLoops : VectorBuilder {
public:
  ReductionLoops(MoveOp move, ReduceOp reduce)
      : VectorBuilder(move), reduce(reduce), dest(Access::of(move.getDest())),
        sizes(sizesOf(reduce.getSource())), reduced(reduce.getAxes().front()),
        laneAxis(reduced), index(sizes.size()) {
    for (const Node &leaf : leavesOf(reduce.getSource()))
      leaves.push_back(Access::of(leaf.tile));
    for (unsigned axis : llvm::seq(dest.rank()))
      if (!provablyAtMost(sizes[axis], 1) && meritOf(axis) > meritOf(laneAxis))
        laneAxis = axis;
    width = widthAlong(laneAxis);
  }

  void generate(unsigned axis = 0) {
    if (axis == dest.rank()) {
      laneAxis == reduced ? foldRow() : foldColumns();
    } else if (axis == reduced || axis == laneAxis) {
      generate(axis + 1);
    } else {
      loop(dest.sizes[axis], [&](const LinearForm &i) {
        index[axis] = i;
        generate(axis + 1);
      });
    }
  }

private:
  int64_t widthAlong(unsigned axis) const {
    int64_t most = axis == reduced ? isa.lanes : widestAlong(dest, axis);
    for (const Access &leaf : leaves)
      most = std::gcd(most, widestAlong(leaf, axis));
    return most;
  }

  /// The elements that one load gives, summed over the leaves.
  int64_t meritOf(unsigned axis) const {
    int64_t lanes =
        std::min(widthAlong(axis), upperBound(sizes[axis]).value_or(isa.lanes));
    int64_t merit = 0;
    for (const Access &leaf : leaves)
      if (leaf.rootAxisOf(axis))
        merit += isStridedAlong(leaf, axis) ? 1 : lanes;
    return merit;
  }

  Value neutral(int64_t lanes) {
    return splatConstant(reduce.getNeutralElement(), lanes);
  }

  Value combine(Value sum, Value more) {
    return applyFunction(*this, reduce.getFunction(),
                         dest.elementType().isUnsignedInteger(), {sum, more});
  }

  Value read(const Lanes &lanes) {
    return evaluate(*this, reduce.getSource(), lanes.width, [&](Value leaf) {
      return readAlong(Access::of(leaf), index, laneAxis, lanes);
    });
  }

  Forms resultIndex() const {
    Forms result = index;
    result[reduced] = 0;
    return result;
  }

  void write(Value sum, const Lanes &lanes) {
    writeAlong(toStorage(*this, sum, dest.elementType()), dest, resultIndex(),
               laneAxis, lanes);
  }

  Value foldLanes(Value sum) {
    for (int64_t half = width / 2; half > 0; half /= 2) {
      SmallVector<int64_t> picks;
      for (int64_t lane = 0; lane < width; ++lane)
        picks.push_back(lane ^ half);
      sum = combine(sum, shuffle(sum, sum, picks));
    }
    return width == 1 ? sum : vector::ExtractOp::create(*this, sum, 0);
  }

  void foldRow() {
    const LinearForm &size = sizes[reduced];
    LinearForm done;
    auto take = [&](Carried sums) {
      int64_t step = std::ssize(sums) * width;
      LinearForm trips =
          knownDivisor(size - done) == 0 ? 0 : divide(size - done, step);
      sums = fold(trips, sums, [&](Carried &partial, const LinearForm &trip) {
        for (auto [number, sum] : llvm::enumerate(partial)) {
          index[reduced] =
              done + trip * step + static_cast<int64_t>(number) * width;
          sum = combine(sum, read(Lanes::full(width)));
        }
      });
      done += trips * step;
      return sums;
    };
    Value sum = neutral(width);
    if (!provablyAtMost(size, 2 * kAccumulators * width - 1)) {
      Carried sums = take(Carried(kAccumulators, sum));
      sum = combine(combine(sums[0], sums[1]), combine(sums[2], sums[3]));
    }
    sum = take({sum}).front();
    if (knownDivisor(size) % width != 0) {
      Lanes rest{width, size - done};
      // At most one trip, and none if a broadcast leaf has no element to read.
      sum = fold(min(rest.count, 1), {sum},
                 [&](Carried &partial, const LinearForm &) {
                   index[reduced] = done;
                   partial[0] = combine(
                       partial[0],
                       arith::SelectOp::create(*this, mask(rest), read(rest),
                                               neutral(width)));
                 })
                .front();
    }
    write(foldLanes(sum), Lanes::full(1));
  }

  /// Folds some rows into the results from `start` on.
  void foldColumns(const Span &rows, const LinearForm &start,
                   const LinearForm &length) {
    int64_t vectors =
        std::max<int64_t>(length.asConstant().value_or(0) / width, 1);
    Lanes lanes{width, vectors > 1 ? width : length};
    auto forEachVector = [&](Carried &sums, function_ref<void(Value &)> visit) {
      for (auto [number, sum] : llvm::enumerate(sums)) {
        index[laneAxis] = start + static_cast<int64_t>(number) * width;
        visit(sum);
      }
    };
    Carried sums = fold(rows.size, Carried(vectors, neutral(width)),
                        [&](Carried &partial, const LinearForm &row) {
                          index[reduced] = rows.offset + row;
                          forEachVector(partial, [&](Value &sum) {
                            sum = combine(sum, read(lanes));
                          });
                        });
    sums = fold(
        min(rows.offset, 1), sums, [&](Carried &partial, const LinearForm &) {
          forEachVector(partial, [&](Value &sum) {
            sum = combine(
                fromStorage(*this,
                            readAlong(dest, resultIndex(), laneAxis, lanes),
                            dest.elementType()),
                sum);
          });
        });
    forEachVector(sums, [&](Value &sum) { write(sum, lanes); });
  }

  void foldColumns() {
    const LinearForm &size = dest.sizes[laneAxis];
    SmallVector<int64_t> steps{kAccumulators * width};
    if (knownDivisor(size) % steps.back() != 0)
      steps.push_back(width);
    if (knownDivisor(size) % width != 0)
      steps.push_back(0);
    auto foldRows = [&](const Span &rows) {
      cover(size, steps, 1,
            [&](const LinearForm &start, const LinearForm &length) {
              foldColumns(rows, start, length);
            });
    };
    const LinearForm &height = sizes[reduced];
    if (llvm::none_of(leaves, [&](const Access &leaf) {
          return leaf.pitchAlong(reduced) >= kFarBytes;
        })) {
      foldRows({0, height});
      return;
    }
    // With no rows there is still one block, which stores the neutral element.
    loop(max(ceilDivide(height, kRowsAtOnce), 1), [&](const LinearForm &block) {
      foldRows({block * kRowsAtOnce,
                min(kRowsAtOnce, height - block * kRowsAtOnce)});
    });
  }

  ReduceOp reduce;
  Access dest;
  SmallVector<Access, 2> leaves;
  /// The sizes of the source.
  Forms sizes;
  unsigned reduced;
  unsigned laneAxis;
  int64_t width;
  /// The element of the source that is being read.
  Forms index;
};

} // namespace

namespace {
struct LowerReductions : impl::LowerReductionsBase<LowerReductions> {
  void runOnOperation() override {
    for (MoveOp move : collect<MoveOp>(getOperation())) {
      auto reduce = move.getSource().getDefiningOp<ReduceOp>();
      if (!reduce)
        continue;
      if (reduce.getAxes().size() > 1) {
        reduce.emitOpError(
            "still has several axes; run tile-split-reductions first");
        return signalPassFailure();
      }
      ReductionLoops(move, reduce).generate();
      eraseWithTree(move);
    }
  }
};
} // namespace

} // namespace fractile
