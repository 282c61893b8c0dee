//===- ReductionBuilder.cpp - The steps of a reduction --------------------===//

#include "compiler/vector/ReductionBuilder.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/analysis/Statement.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Elementwise.h"
#include "compiler/vector/Functions.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// A sum of more terms than this in turn would drift.
constexpr int64_t kMostInTurn = 64;

ReductionBuilder::ReductionBuilder(StatementOp statement, ReduceOp reduce)
    : VectorBuilder(statement), reduce(reduce),
      dest(Access::of(statement.getDest())), sizes(sizesOf(reduce.getSource())),
      reduced(reduce.getAxes().front()), laneAxis(reduced),
      index(sizes.size()) {
  ensure(reduce.getAxes().size() == 1, "a reduction has one axis");
  for (const Node &leaf : leavesOf(reduce.getSource()))
    leaves.push_back(Access::of(leaf.tile));
  for (unsigned axis : llvm::seq(dest.rank()))
    if (!provablyAtMost(sizes[axis], 1) && meritOf(axis) > meritOf(laneAxis))
      laneAxis = axis;
  width = widthAlong(laneAxis);
}

int64_t ReductionBuilder::widthAlong(unsigned axis) const {
  int64_t most = axis == reduced ? isa.lanes : widestAlong(dest, axis);
  for (const Access &leaf : leaves)
    most = std::gcd(most, widestAlong(leaf, axis));
  return most;
}

int64_t ReductionBuilder::meritOf(unsigned axis) const {
  int64_t lanes =
      std::min(widthAlong(axis), upperBound(sizes[axis]).value_or(isa.lanes));
  int64_t merit = 0;
  for (const Access &leaf : leaves)
    if (leaf.rootAxisOf(axis))
      merit += isStridedAlong(leaf, axis) ? 1 : lanes;
  return merit;
}

Value ReductionBuilder::neutral(int64_t lanes) {
  return splatConstant(reduce.getNeutralElement(), lanes);
}

Value ReductionBuilder::combine(Value sum, Value more) {
  return applyFunction(*this, reduce.getFunction(),
                       dest.elementType().isUnsignedInteger(), {sum, more});
}

Value ReductionBuilder::read(const Lanes &lanes) {
  return evaluate(*this, reduce.getSource(), lanes.width, [&](Value leaf) {
    return readAlong(Access::of(leaf), index, laneAxis, lanes);
  });
}

Forms ReductionBuilder::resultIndex() const {
  Forms result = index;
  result[reduced] = 0;
  return result;
}

void ReductionBuilder::write(Value sum, const Lanes &lanes) {
  writeAlong(toStorage(*this, sum, dest.elementType()), dest, resultIndex(),
             laneAxis, lanes);
}

bool ReductionBuilder::wouldDrift(const LinearForm &terms) {
  return reduce.getFunction() == Function::Add && dest.elementType().isF32() &&
         !provablyAtMost(terms, kMostInTurn);
}

Value ReductionBuilder::widened(Value sum) {
  return arith::ExtFOp::create(*this, withWidth(getF64Type(), width), sum);
}

Value ReductionBuilder::narrowed(Value total) {
  return arith::TruncFOp::create(*this, withWidth(getF32Type(), width), total);
}

VectorBuilder::Carried
ReductionBuilder::foldInRuns(const LinearForm &terms, int64_t results,
                             function_ref<Carried(const Span &)> take) {
  if (!wouldDrift(terms))
    return take({0, terms});
  Carried totals =
      fold(ceilDivide(terms, kRun),
           Carried(results, splatConstant(getF64FloatAttr(0), width)),
           [&](Carried &partial, const LinearForm &run) {
             Carried sums = take({run * kRun, min(kRun, terms - run * kRun)});
             for (auto [total, sum] : llvm::zip_equal(partial, sums))
               total = arith::AddFOp::create(*this, total, widened(sum));
           });
  return llvm::map_to_vector(totals,
                             [&](Value total) { return narrowed(total); });
}

} // namespace fractile
