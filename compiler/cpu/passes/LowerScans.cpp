//===- LowerScans.cpp - Vector loops for running sums and products --------===//
//
// Needs statements. With vectors along the scanned axis, each is scanned in its
// register and joined with the total so far, which a long sum keeps in `f64`.
// Otherwise each lane is a scan of its own.
//
//   out = cumsum(x)   ->   scf.for %j ... iter_args(%total) {
//                            llvm.store <%total + the vector's running sums>
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Passes.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/ReductionBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERSCANS
#include "compiler/cpu/Passes.h.inc"

namespace {
class ScanLoops : ReductionBuilder {
public:
  using ReductionBuilder::ReductionBuilder;

  void generate() {
    forEachOther([&] { laneAxis == reduced ? scanRow() : scanColumns(); });
  }

private:
  void put(Value sums, const Lanes &lanes) {
    writeAlong(toStorage(*this, sums, dest.elementType()), dest, index,
               laneAxis, lanes);
  }

  /// The upper half of each group takes in the last lane of the lower.
  Value scanLanes(Value terms) {
    for (int64_t half = 1; half < width; half *= 2) {
      SmallVector<int64_t> picks;
      for (int64_t lane = 0; lane < width; ++lane)
        picks.push_back((lane & half) != 0 ? lane / half * half - 1
                                           : width + lane);
      terms = combine(shuffle(terms, neutral(width), picks), terms);
    }
    return terms;
  }

  void scanRow() {
    const LinearForm &size = sizes[reduced];
    bool isWide = wouldDrift(size);
    auto step = [&](Value &total, const LinearForm &start, const Lanes &lanes) {
      index[reduced] = start;
      Value own = scanLanes(read(lanes));
      put(combine(splat(isWide ? narrowed(total) : total, width), own), lanes);
      Value last =
          width == 1 ? own : vector::ExtractOp::create(*this, own, width - 1);
      total = combine(total, isWide ? widened(last) : last);
    };
    LinearForm vectors = divide(size, width);
    Carried total =
        fold(vectors, {isWide ? constant(getF64FloatAttr(0)) : neutral(1)},
             [&](Carried &partial, const LinearForm &i) {
               step(partial[0], i * width, Lanes::full(width));
             });
    if (LinearForm rest = size - vectors * width;
        knownDivisor(size) % width != 0)
      when(atMost(1, rest),
           [&] { step(total[0], vectors * width, {width, rest}); });
  }

  void scanColumns() {
    forEachRun([&](const Span &rows) {
      forEachColumns({0, dest.sizes[laneAxis]}, [&](const Columns &columns) {
        Carried sums(columns.vectors, neutral(width));
        index[reduced] = rows.offset - 1;
        joinEarlier(rows, columns, sums, [&](Value &sum) {
          sum = fromStorage(*this,
                            readAlong(dest, index, laneAxis, columns.lanes),
                            dest.elementType());
        });
        fold(rows.size, sums, [&](Carried &partial, const LinearForm &row) {
          index[reduced] = rows.offset + row;
          forEachVector(columns, partial, [&](Value &sum) {
            put(sum = combine(sum, read(columns.lanes)), columns.lanes);
          });
        });
      });
    });
  }
};
} // namespace

namespace {
struct LowerScans : impl::LowerScansBase<LowerScans> {
  void runOnOperation() override {
    for (ScanOp scan : collect<ScanOp>(getOperation())) {
      auto statement = scan->getParentOfType<StatementOp>();
      ensure(statement != nullptr, "tile-fuse has run");
      ScanLoops(statement, scan.getFunction(), scan.getAxis()).generate();
      statement.erase();
    }
  }
};
} // namespace

} // namespace fractile
