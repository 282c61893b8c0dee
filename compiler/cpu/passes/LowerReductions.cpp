//===- LowerReductions.cpp - Generates vector loops for reductions --------===//
//
// Needs reductions along one axis. Vectors run along the axis on which the
// leaves are contiguous. If that is the reduced axis, their lanes are folded at
// the end; if not, each lane is a result of its own. A long sum of floats is
// taken in short runs, which are added up in `f64`.
//
//   out = sum(x)   ->   %sums:4 = scf.for %j ... iter_args(<zeros>) {
//                         <load and add four vectors>
//                       }
//                       llvm.store <%sums, folded>
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Passes.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/LaneSums.h"
#include "compiler/vector/ReductionBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERREDUCTIONS
#include "compiler/cpu/Passes.h.inc"

/// Rows that are this far apart are taken a run at a time, so that the
/// hardware's prefetcher can follow each.
constexpr int64_t kFarPitch = 1024;

/// The most `f64` totals that wait in memory for their next run.
constexpr int64_t kMostWaiting = 2048;

namespace {

class ReductionLoops : ReductionBuilder {
public:
  using ReductionBuilder::ReductionBuilder;

  void generate() {
    std::optional<unsigned> batch =
        laneAxis == reduced ? batchAxis() : std::nullopt;
    forEachOther(
        [&] {
          if (batch)
            foldShortRows(*batch);
          else if (laneAxis == reduced)
            foldRow();
          else
            foldColumns();
        },
        batch);
  }

private:
  Value foldLanes(Value sum) {
    for (int64_t half = width / 2; half > 0; half /= 2) {
      SmallVector<int64_t> picks;
      for (int64_t lane = 0; lane < width; ++lane)
        picks.push_back(lane ^ half);
      sum = combine(sum, shuffle(sum, sum, picks));
    }
    return width == 1 ? sum : vector::ExtractOp::create(*this, sum, 0);
  }

  /// Folds `trips` times as many vectors as there are sums, from `start` on.
  Carried takeVectors(const Carried &sums, const LinearForm &start,
                      const LinearForm &trips) {
    return fold(trips, sums, [&](Carried &partial, const LinearForm &trip) {
      index[reduced] = start + trip * std::ssize(sums) * width;
      for (Value &sum : partial) {
        sum = combine(sum, read(Lanes::full(width)));
        index[reduced] += width;
      }
    });
  }

  /// Several rows share the shuffles that fold their lanes.
  void foldShortRows(unsigned axis) {
    int64_t size = sizes[reduced].constantTerm();
    auto sumOfRow = [&](const LinearForm &row) {
      index[axis] = row;
      Value sum;
      for (int64_t at = 0; at < size; at += width) {
        index[reduced] = at;
        Lanes lanes{width, std::min(width, size - at)};
        Value terms = read(lanes);
        if (!lanes.isFull())
          terms = arith::SelectOp::create(*this, mask(lanes), terms,
                                          neutral(width));
        sum = sum ? combine(sum, terms) : terms;
      }
      return sum;
    };
    SmallVector<int64_t> steps{width};
    if (knownDivisor(dest.sizes[axis]) % width != 0)
      steps.push_back(1);
    cover(dest.sizes[axis], steps, 1,
          [&](const LinearForm &first, const LinearForm &count) {
            SmallVector<Value> rows;
            for (int64_t row = 0; row < count.constantTerm(); ++row)
              rows.push_back(sumOfRow(first + row));
            Lanes lanes = Lanes::full(count.constantTerm());
            Value totals = LaneSums(*this, rows, function,
                                    dest.elementType().isUnsignedInteger())
                               .take(0, lanes);
            index[axis] = first;
            writeAlong(toStorage(*this, totals, dest.elementType()), dest,
                       resultIndex(), axis, lanes);
          });
  }

  void foldRow() {
    const LinearForm &size = sizes[reduced];
    LinearForm done;
    Value sum = neutral(width);
    if (int64_t step = kAccumulators * width;
        !provablyAtMost(size, 2 * step - 1)) {
      LinearForm trips = divide(size, step);
      sum = foldInRuns(trips, 1, [&](const Span &run) -> Carried {
              Carried sums = takeVectors(Carried(kAccumulators, neutral(width)),
                                         run.offset * step, run.size);
              return {combine(combine(sums[0], sums[1]),
                              combine(sums[2], sums[3]))};
            }).front();
      done = trips * step;
    }
    LinearForm vectors =
        knownDivisor(size - done) == 0 ? 0 : divide(size - done, width);
    sum = takeVectors({sum}, done, vectors).front();
    done += vectors * width;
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

  Carried takeRows(const Span &rows, const Columns &columns) {
    return fold(rows.size, Carried(columns.vectors, neutral(width)),
                [&](Carried &partial, const LinearForm &row) {
                  index[reduced] = rows.offset + row;
                  forEachVector(columns, partial, [&](Value &sum) {
                    sum = combine(sum, read(columns.lanes));
                  });
                });
  }

  void foldFarRows() {
    forEachRun([&](const Span &rows) {
      forEachColumns({0, dest.sizes[laneAxis]}, [&](const Columns &columns) {
        Carried sums = takeRows(rows, columns);
        joinEarlier(rows, columns, sums, [&](Value &sum) {
          Value bits = readAlong(dest, resultIndex(), laneAxis, columns.lanes);
          sum = combine(fromStorage(*this, bits, dest.elementType()), sum);
        });
        forEachVector(columns, sums,
                      [&](Value &sum) { write(sum, columns.lanes); });
      });
    });
  }

  /// The same for a long sum, whose totals wait in a buffer of their own.
  void addUpFarRows(const Span &panel) {
    Access waiting = Access::of(
        AllocOp::create(*this, TileType::get({kMostWaiting}, getF64Type()),
                        ValueRange(), nullptr, nullptr, nullptr, nullptr));
    auto slot = [&] {
      return address(waiting, {index[laneAxis] - panel.offset});
    };
    forEachRun([&](const Span &rows) {
      forEachColumns(panel, [&](const Columns &columns) {
        Carried totals = takeRows(rows, columns);
        for (Value &total : totals)
          total = widened(total);
        joinEarlier(rows, columns, totals, [&](Value &total) {
          total = arith::AddFOp::create(
              *this, loadBits(slot(), getF64Type(), Lanes::full(width)), total);
        });
        forEachVector(columns, totals, [&](Value &total) {
          storeBits(total, slot(), Lanes::full(width));
        });
        when(atMost(sizes[reduced], rows.offset + rowsInRun()), [&] {
          forEachVector(columns, totals, [&](Value &total) {
            write(narrowed(total), columns.lanes);
          });
        });
      });
    });
  }

  void foldColumns() {
    const LinearForm &height = sizes[reduced];
    if (llvm::none_of(leaves, [&](const Access &leaf) {
          return leaf.pitchAlong(reduced) >= kFarPitch;
        })) {
      forEachColumns({0, dest.sizes[laneAxis]}, [&](const Columns &columns) {
        Carried sums =
            foldInRuns(height, columns.vectors, [&](const Span &rows) {
              return takeRows(rows, columns);
            });
        forEachVector(columns, sums,
                      [&](Value &sum) { write(sum, columns.lanes); });
      });
    } else if (wouldDrift(height) && !provablyAtMost(height, kRun * kRun)) {
      forEachBlock(dest.sizes[laneAxis], kMostWaiting,
                   [&](const LinearForm &start, const LinearForm &length) {
                     addUpFarRows({start, length});
                   });
    } else {
      foldFarRows();
    }
  }
};

} // namespace

namespace {
struct LowerReductions : impl::LowerReductionsBase<LowerReductions> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation())) {
      auto reduce = statement.getReduction();
      if (!reduce)
        continue;
      if (reduce.getAxes().size() > 1) {
        reduce.emitOpError(
            "still has several axes; run tile-split-reductions first");
        return signalPassFailure();
      }
      ReductionLoops(statement, reduce.getFunction(), reduce.getAxes().front())
          .generate();
      statement.erase();
    }
  }
};
} // namespace

} // namespace fractile
