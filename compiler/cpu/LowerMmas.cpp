//===- LowerMmas.cpp - Generates micro-kernels ----------------------------===//
//
// Needs `tile.mma`s whose operands are laid out as their plan says. Covers each
// with register tiles, and keeps a tile's sums in registers for all of K.
//
//   %sums:24 = scf.for %k ... iter_args(<zeros>) {
//     %b = llvm.load ... : vector<16xf32>         // for each vector of a row
//     %a = vector.broadcast ...                   // for each row
//     vector.fma %a, %b, %sum                     // for each pair
//   }
//
// That is the outer scheme. In the dot scheme both operands are loaded as
// vectors along K, and each sum is reduced at the end.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/cpu/Prefetcher.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERMMAS
#include "compiler/Passes.h.inc"

/// The steps along K between one batch of prefetches and the next.
constexpr int64_t kStepsPerTurn = 32;

/// How many steps ahead a panel of B is fetched from L2 into L1.
constexpr int64_t kPanelLead = 8;

namespace {

/// The sums of a register tile, row by row.
using Sums = VectorBuilder::Carried;

/// What one register of a row covers.
struct Column {
  LinearForm offset;
  Lanes lanes;
};

class MicroKernels : VectorBuilder {
public:
  explicit MicroKernels(MmaOp mma)
      : VectorBuilder(mma), plan(mma.getPlan()), lhs(Access::of(mma.getLhs())),
        rhs(Access::of(mma.getRhs())), acc(Access::of(mma.getAcc())),
        accumulate(mma.getAccumulate()), isDot(plan.getScheme() == Scheme::Dot),
        prefetcher(*this, mma.getUpcoming(), countTurns()) {}

  void generate() {
    cover(acc.sizes[0], plan.getRows(), 1,
          [&](const LinearForm &top, const LinearForm &height) {
            cover(acc.sizes[1], plan.getColumns(), isDot ? 1 : isa.lanes,
                  [&](const LinearForm &left, const LinearForm &width) {
                    selectTile(top, height.constantTerm(), left, width);
                    store(isDot ? sumDots()
                                : sumOuterProducts(height == plan.getMr() &&
                                                   width == plan.getNr()));
                  });
          });
  }

private:
  /// The main tiles that a block is counted on to have: an even cut of many may
  /// be a panel short.
  int64_t tilesAcross() const {
    int64_t panels = plan.getNc() / plan.getNr();
    return panels > 2 ? panels - 1 : panels;
  }
  int64_t turnsPerTile() const {
    return llvm::divideCeilSigned(plan.getKc(), kStepsPerTurn);
  }
  int64_t countTurns() const {
    return plan.getMc() / plan.getMr() * tilesAcross() * turnsPerTile();
  }

  void selectTile(const LinearForm &top, int64_t height, const LinearForm &left,
                  const LinearForm &width) {
    rows.clear();
    for (int64_t row = 0; row < height; ++row)
      rows.push_back(top + row);
    columns.clear();
    int64_t lanes = isDot ? 1 : isa.lanes;
    if (!width.asConstant())
      columns.push_back({left, {lanes, width}});
    for (int64_t at = 0; at < width.asConstant().value_or(0); at += lanes)
      columns.push_back(
          {left + at, {lanes, std::min(lanes, width.constantTerm() - at)}});
  }

  Sums zeros() {
    return Sums(rows.size() * columns.size(),
                splatConstant(getF32FloatAttr(0), isa.lanes));
  }

  /// Adds the product of each row's and each column's vector to its sum.
  void multiplyAdd(Sums &sums, function_ref<Value(const LinearForm &)> ofRow,
                   function_ref<Value(const Column &)> ofColumn) {
    SmallVector<Value> right = llvm::map_to_vector(columns, ofColumn);
    Value *sum = sums.begin();
    for (const LinearForm &row : rows) {
      Value left = ofRow(row);
      for (Value vector : right) {
        *sum = vector::FMAOp::create(*this, left, vector, *sum);
        ++sum;
      }
    }
  }

  Sums sumOuterProducts(bool isMainTile) {
    bool isPadded = plan.getRhs() != Packing::InPlace;
    auto step = [&](Sums &sums, const LinearForm &k) {
      if (plan.getPrefetch() && isMainTile)
        prefetchLines(*this,
                      address(rhs, {k + kPanelLead, columns.front().offset}),
                      plan.getNr() * rhs.elementBytes(), CacheLevel::L1);
      multiplyAdd(
          sums,
          [&](const LinearForm &row) {
            return splat(load(lhs, {row, k}, Lanes::full(1)), isa.lanes);
          },
          [&](const Column &column) {
            return load(rhs, {k, column.offset},
                        isPadded ? Lanes::full(isa.lanes) : column.lanes);
          });
    };
    const LinearForm &depth = lhs.sizes[1];
    if (!isMainTile)
      return fold(depth, zeros(), step);

    // Steps from `first` on, `unroll` to a trip.
    int64_t unroll = isa.unroll;
    auto run = [&](Sums &sums, const LinearForm &first,
                   const LinearForm &trips) {
      sums = fold(trips, sums, [&](Sums &partial, const LinearForm &trip) {
        for (int64_t copy = 0; copy < unroll; ++copy)
          step(partial, first + trip * unroll + copy);
      });
    };
    Sums sums = zeros();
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

  Sums sumDots() {
    auto step = [&](Sums &sums, const LinearForm &k, const Lanes &lanes) {
      multiplyAdd(
          sums,
          [&](const LinearForm &row) { return load(lhs, {row, k}, lanes); },
          [&](const Column &column) {
            return load(rhs, {k, column.offset}, lanes);
          });
    };
    const LinearForm &depth = lhs.sizes[1];
    LinearForm trips = divide(depth, isa.lanes);
    Sums sums = fold(trips, zeros(), [&](Sums &partial, const LinearForm &i) {
      step(partial, i * isa.lanes, Lanes::full(isa.lanes));
    });
    if (knownDivisor(depth) % isa.lanes != 0)
      step(sums, trips * isa.lanes, {isa.lanes, depth - trips * isa.lanes});
    for (Value &sum : sums)
      sum = vector::ReductionOp::create(*this, vector::CombiningKind::ADD, sum,
                                        arith::FastMathFlags::reassoc);
    return sums;
  }

  template <typename Visit>
  void forEachSum(Visit visit) {
    unsigned number = 0;
    for (const LinearForm &row : rows)
      for (const Column &column : columns)
        visit(number++, Forms{row, column.offset}, column.lanes);
  }

  Sums addEarlierSums(Sums sums) {
    forEachSum([&](unsigned number, const Forms &index, const Lanes &lanes) {
      sums[number] =
          arith::AddFOp::create(*this, load(acc, index, lanes), sums[number]);
    });
    return sums;
  }

  void store(Sums sums) {
    if (!matchPattern(accumulate, m_Zero())) {
      auto branch = scf::IfOp::create(*this, ValueRange(sums).getTypes(),
                                      accumulate, /*withElseRegion=*/true);
      InsertionGuard guard(*this);
      setInsertionPointToStart(branch.thenBlock());
      scf::YieldOp::create(*this, addEarlierSums(sums));
      setInsertionPointToStart(branch.elseBlock());
      scf::YieldOp::create(*this, sums);
      sums = branch.getResults();
    }
    forEachSum([&](unsigned number, const Forms &index, const Lanes &lanes) {
      VectorBuilder::store(sums[number], acc, index, lanes);
    });
  }

  CpuPlanAttr plan;
  Access lhs, rhs, acc;
  Value accumulate;
  bool isDot;
  Prefetcher prefetcher;
  /// The register tile being generated.
  SmallVector<LinearForm, 8> rows;
  SmallVector<Column, 8> columns;
};

} // namespace

namespace {
struct LowerMmas : impl::LowerMmasBase<LowerMmas> {
  void runOnOperation() override {
    for (MmaOp mma : collect<MmaOp>(getOperation())) {
      MicroKernels(mma).generate();
      mma.erase();
    }
  }
};
} // namespace

} // namespace fractile
