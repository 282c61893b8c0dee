//===- MicroKernels.cpp - Generates micro-kernels -------------------------===//
//
// Covers a cache block with register tiles, and keeps the sums of each in
// registers for all of K.
//
//   %sums:24 = scf.for %k ... iter_args(<zeros>) {
//     %b = llvm.load ... : vector<16xf32>         // for each vector of a row
//     %a = vector.broadcast ...                   // for each row
//     vector.fma %a, %b, %sum                     // for each pair
//   }
//
// That is the outer scheme. In the dot scheme both operands are loaded as
// vectors along K, and each sum is reduced at the end. An operand that is read
// in place may be a tree of maps, which is evaluated in registers.
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/matmul/MicroKernels.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/isa/Products.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Elementwise.h"
#include "compiler/vector/Functions.h"
#include "compiler/vector/LaneSums.h"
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
      : VectorBuilder(mma, mma.getAcc().getType().getElementType()),
        right(mma.getRhs()), plan(mma.getPlan()), lhs(Access::of(mma.getLhs())),
        rhs(Access::of(mma.getRhs())), acc(Access::of(mma.getAcc())),
        accumulate(mma.getAccumulate()), isDot(plan.getScheme() == Scheme::Dot),
        form(chooseForm()), prefetcher(*this, mma.getUpcoming(), countTurns()) {
  }

  void generate() {
    for (const Node &leaf : leavesOf(right))
      if (Access access = Access::of(leaf.tile);
          plan.getRhs() == Packing::InPlace && access.rank() == 2 &&
          access.layoutAlong(1).isBlocked() && access.repeatAlong(0) == 1)
        streamed.push_back(access);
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
  ProductForm chooseForm() const {
    ProductForm densest =
        ProductForm::of(lhs.elementType(), rhs.elementType(), isa);
    return ProductForm::isGrouped(plan.getScheme(), plan.getRhs())
               ? densest
               : densest.ungrouped();
  }

  /// Elements of an operand along one axis, as `form` takes them.
  Value read(const Access &operand, const Forms &index, unsigned axis,
             const Lanes &lanes) {
    bool isTree = isComputed(operand.root);
    Value values =
        evaluate(*this, operand.root, lanes.width,
                 [&](Value leaf, ArrayRef<Value> picks) {
                   return readAlong(isTree ? Access::of(leaf) : operand, index,
                                    axis, lanes, picks);
                 });
    // Maps may make something of the zeros in the lanes that are not in use.
    if (isTree && !lanes.isFull())
      values = arith::SelectOp::create(*this, mask(lanes), values,
                                       constant(getZeroAttr(values.getType())));
    return convertInteger(*this, values, operand.elementType(), form.element);
  }

  /// The same for the outer scheme, where `index` counts groups along K.
  Value readGroups(const Access &operand, Forms index, unsigned kAxis,
                   const Lanes &lanes) {
    if (form.group == 1)
      return read(operand, index, 1, lanes);
    index[kAxis] = index[kAxis] * form.group;
    return loadBits(address(operand, index), getI32Type(), lanes);
  }

  /// Weights that were packed long ago come from memory, one panel after
  /// another.
  void prefetchPanels(const LinearForm &k) {
    for (const Access &panels : streamed)
      for (size_t i = 0; i < columns.size(); ++i)
        if (i * isa.lanes * panels.elementBytes() % kLineBytes == 0)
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
    return llvm::divideCeilSigned(plan.getKc(), kStepsPerTurn * form.group);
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
                splatConstant(getZeroAttr(form.sumType()), isa.lanes));
  }

  /// Adds the product of each row's and each column's vector to its sum.
  void multiplyAdd(Sums &sums, function_ref<Value(const LinearForm &)> ofRow,
                   function_ref<Value(const Column &)> ofColumn) {
    // The shorter side stays in registers while the other passes by. A
    // broadcast may take more than a load, so rows pass by where they can.
    bool holdsRows = std::ssize(sums) + std::ssize(columns) >= isa.registers &&
                     rows.size() < columns.size();
    SmallVector<Value> held = holdsRows
                                  ? llvm::map_to_vector(rows, ofRow)
                                  : llvm::map_to_vector(columns, ofColumn);
    for (size_t i = 0; i < (holdsRows ? columns.size() : rows.size()); ++i) {
      Value passing = holdsRows ? ofColumn(columns[i]) : ofRow(rows[i]);
      for (auto [j, vector] : llvm::enumerate(held)) {
        Value &sum =
            sums[holdsRows ? j * columns.size() + i : i * columns.size() + j];
        sum = holdsRows ? form.multiplyAdd(*this, vector, passing, sum)
                        : form.multiplyAdd(*this, passing, vector, sum);
      }
    }
  }

  Sums sumOuterProducts(bool isMainTile) {
    bool isPadded = plan.getRhs() != Packing::InPlace;
    auto step = [&](Sums &sums, const LinearForm &k) {
      if (plan.getPrefetch() && isMainTile && !isComputed(right) &&
          plan.getKc() * plan.getNc() * 4 > isa.l1)
        prefetchLines(*this,
                      address(rhs, {(k + kPanelLead) * form.group,
                                    columns.front().offset}),
                      plan.getNr() * form.group * rhs.elementBytes(),
                      CacheLevel::L1);
      prefetchPanels(k);
      multiplyAdd(
          sums,
          [&](const LinearForm &row) {
            return splat(readGroups(lhs, {row, k}, 1, Lanes::full(1)),
                         isa.lanes);
          },
          [&](const Column &column) {
            return readGroups(rhs, {k, column.offset}, 0,
                              isPadded ? Lanes::full(isa.lanes) : column.lanes);
          });
    };
    LinearForm depth =
        form.group == 1 ? lhs.sizes[1] : ceilDivide(lhs.sizes[1], form.group);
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
          [&](const LinearForm &row) { return read(lhs, {row, k}, 1, lanes); },
          [&](const Column &column) {
            return read(rhs, {k, column.offset}, 0, lanes);
          });
    };
    const LinearForm &depth = lhs.sizes[1];
    int64_t width = isa.lanes * form.group;
    LinearForm trips = divide(depth, width);
    Sums sums = fold(trips, zeros(), [&](Sums &partial, const LinearForm &i) {
      step(partial, i * width, Lanes::full(width));
    });
    // With nothing left, a leaf that is broadcast along K has nothing to read.
    if (LinearForm rest = depth - trips * width;
        knownDivisor(depth) % width != 0)
      sums = fold(min(rest, 1), sums, [&](Sums &partial, const LinearForm &) {
        step(partial, trips * width, {width, rest});
      });
    return addUpLanes(sums);
  }

  /// The totals of a row become one vector, if they are stored side by side.
  Sums addUpLanes(const Sums &vectors) {
    LaneSums totals(*this, vectors);
    int64_t count = std::ssize(columns);
    if (count > 1 && count <= isa.lanes && acc.runAlong(1) == Access::kUnbroken)
      columns = {
          {columns.front().offset,
           {static_cast<int64_t>(llvm::bit_ceil(columns.size())), count}}};
    else
      count = 1;
    Sums sums;
    for (int64_t first = 0; first < std::ssize(vectors); first += count)
      sums.push_back(totals.take(first, columns.front().lanes));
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
      sums[number] = applyFunction(*this, Function::Add, false,
                                   {load(acc, index, lanes), sums[number]});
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

  Value right;
  PlanAttr plan;
  Access lhs, rhs, acc;
  Value accumulate;
  bool isDot;
  ProductForm form;
  Prefetcher prefetcher;
  SmallVector<Access, 1> streamed;
  /// The register tile being generated.
  SmallVector<LinearForm, 8> rows;
  SmallVector<Column, 8> columns;
};

} // namespace

void buildMicroKernels(MmaOp mma) { MicroKernels(mma).generate(); }

} // namespace fractile
