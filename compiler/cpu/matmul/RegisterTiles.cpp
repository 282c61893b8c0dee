//===- RegisterTiles.cpp - What all micro-kernels share -------------------===//

#include "compiler/cpu/matmul/RegisterTiles.h"

#include "compiler/analysis/Statement.h"
#include "compiler/vector/Elementwise.h"
#include "compiler/vector/Functions.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

RegisterTiles::RegisterTiles(MmaOp mma)
    : VectorBuilder(mma, mma.getAcc().getType().getElementType()), mma(mma),
      plan(mma.getPlan()), lhs(Access::of(mma.getLhs())),
      rhs(Access::of(mma.getRhs())), acc(Access::of(mma.getAcc())) {}

void RegisterTiles::forEachTile(function_ref<Sums(bool)> sumUp) {
  int64_t lanes = plan.getScheme() == Scheme::Dot ? 1 : isa.lanes;
  cover(acc.sizes[0], plan.getRows(), 1,
        [&](const LinearForm &top, const LinearForm &height) {
          cover(acc.sizes[1], plan.getColumns(), lanes,
                [&](const LinearForm &left, const LinearForm &width) {
                  selectTile(top, height.constantTerm(), left, width, lanes);
                  storeSums(
                      sumUp(height == plan.getMr() && width == plan.getNr()));
                });
        });
}

void RegisterTiles::selectTile(const LinearForm &top, int64_t height,
                               const LinearForm &left, const LinearForm &width,
                               int64_t lanes) {
  rows.clear();
  for (int64_t row = 0; row < height; ++row)
    rows.push_back(top + row);
  columns.clear();
  if (!width.asConstant())
    columns.push_back({left, {lanes, width}});
  for (int64_t at = 0; at < width.asConstant().value_or(0); at += lanes)
    columns.push_back(
        {left + at, {lanes, std::min(lanes, width.constantTerm() - at)}});
}

Access RegisterTiles::scratch(ArrayRef<int64_t> shape, Type element) {
  return Access::of(AllocOp::create(*this, TileType::get(shape, element),
                                    ValueRange(), nullptr, nullptr, nullptr,
                                    nullptr));
}

Value RegisterTiles::read(Value tile, const Forms &index, unsigned axis,
                          const Lanes &lanes) {
  Value values = evaluate(
      *this, tile, lanes.width, [&](Value leaf, ArrayRef<Value> picks) {
        return readAlong(Access::of(leaf), index, axis, lanes, picks);
      });
  // Maps may make something of the zeros in the lanes that are not in use.
  if (isComputed(tile) && !lanes.isFull())
    values = arith::SelectOp::create(*this, mask(lanes), values,
                                     constant(getZeroAttr(values.getType())));
  return values;
}

RegisterTiles::Sums RegisterTiles::zeros(size_t count, Type type) {
  return Sums(count, splatConstant(getZeroAttr(type), isa.lanes));
}

void RegisterTiles::multiplyAdd(const ProductForm &form, Sums &sums,
                                size_t height,
                                function_ref<Value(size_t)> ofRow,
                                function_ref<Value(size_t)> ofColumn) {
  // The shorter side stays in registers while the other passes by. A
  // broadcast may take more than a load, so rows pass by where they can.
  size_t width = sums.size() / height;
  bool holdsRows = std::cmp_greater_equal(sums.size() + width, isa.registers) &&
                   height < width;
  SmallVector<Value> held = llvm::map_to_vector(
      llvm::seq(holdsRows ? height : width), holdsRows ? ofRow : ofColumn);
  for (size_t i = 0; i < (holdsRows ? width : height); ++i) {
    Value passing = holdsRows ? ofColumn(i) : ofRow(i);
    for (auto [j, vector] : llvm::enumerate(held)) {
      Value &sum = sums[holdsRows ? j * width + i : i * width + j];
      sum = holdsRows ? form.multiplyAdd(*this, vector, passing, sum)
                      : form.multiplyAdd(*this, passing, vector, sum);
    }
  }
}

void RegisterTiles::forEachSum(
    function_ref<void(unsigned, const Forms &, const Lanes &)> visit) {
  unsigned number = 0;
  for (const LinearForm &row : rows)
    for (const Column &column : columns)
      visit(number++, Forms{row, column.offset}, column.lanes);
}

void RegisterTiles::storeSums(Sums sums) {
  if (Value offsets = mma.getOffsets())
    forEachSum([&](unsigned number, const Forms &index, const Lanes &lanes) {
      sums[number] = arith::SubIOp::create(
          *this, sums[number], load(Access::of(offsets), {0, index[1]}, lanes));
    });
  if (!matchPattern(mma.getAccumulate(), m_Zero())) {
    auto branch =
        scf::IfOp::create(*this, ValueRange(sums).getTypes(),
                          mma.getAccumulate(), /*withElseRegion=*/true);
    InsertionGuard guard(*this);
    setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(*this, sums);
    setInsertionPointToStart(branch.thenBlock());
    forEachSum([&](unsigned number, const Forms &index, const Lanes &lanes) {
      sums[number] = applyFunction(*this, Function::Add, false,
                                   {load(acc, index, lanes), sums[number]});
    });
    scf::YieldOp::create(*this, sums);
    sums = branch.getResults();
  }
  forEachSum([&](unsigned number, const Forms &index, const Lanes &lanes) {
    store(sums[number], acc, index, lanes);
  });
}

} // namespace fractile
