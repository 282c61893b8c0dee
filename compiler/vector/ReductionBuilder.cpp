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

ReductionBuilder::ReductionBuilder(StatementOp statement, Function function,
                                   unsigned axis)
    : VectorBuilder(statement), function(function),
      source(statement.getCore()->getOperand(0)),
      dest(Access::of(statement.getDest())), sizes(sizesOf(source)),
      reduced(axis), laneAxis(reduced), index(sizes.size()) {
  for (const Node &leaf : leavesOf(source))
    leaves.push_back(Access::of(leaf.tile));
  for (unsigned other : llvm::seq(dest.rank()))
    if (!provablyAtMost(sizes[other], 1) &&
        costAlong(other) < costAlong(laneAxis))
      laneAxis = other;
  width = widthAlong(laneAxis);
  if (!provablyAtMost(sizes[reduced], 1))
    mlir::emitRemark(statement.getCore().getLoc())
        << "the " << (statement.getReduction() ? "reduction" : "scan")
        << " of axis " << reduced
        << (width == 1 ? " runs as scalar code"
                       : " has vectors along axis " + std::to_string(laneAxis));
}

int64_t ReductionBuilder::widthAlong(unsigned axis) const {
  int64_t most = dest.sizes[axis] == 1 ? isa.lanes : widestAlong(dest, axis);
  for (const Access &leaf : leaves)
    most = std::gcd(most, widestAlong(leaf, axis));
  return most;
}

double ReductionBuilder::costOfAccess(const Access &access,
                                      unsigned axis) const {
  if (!isStridedAlong(access, axis))
    return 1;
  if (isShuffledAlong(access, axis))
    return 2 * std::abs(static_cast<double>(access.strideAlong(axis).value()));
  // Each lane of a far stride takes a cache line of its own.
  return static_cast<double>(widthAlong(axis)) *
         (access.pitchAlong(axis) >= 256 ? 4 : 1.5);
}

double ReductionBuilder::costAlong(unsigned axis) const {
  double cycles = 1 + static_cast<double>(costOfMaps(source)) / 2;
  for (const Access &leaf : leaves)
    cycles += costOfAccess(leaf, axis);
  auto size = std::max(guessSize<double>(sizes[axis]), 1.0);
  double vectors = std::ceil(size / static_cast<double>(widthAlong(axis)));
  if (dest.sizes[reduced] != 1)
    return (cycles + costOfAccess(dest, axis) + (axis == reduced ? 4 : 0)) *
           vectors / size;
  // A row ends by folding its lanes, and a vector of results by its store.
  if (axis == reduced)
    return (cycles * vectors + (batchAxis() ? 3 : 10)) / size;
  return (cycles + costOfAccess(dest, axis) /
                       std::max(guessSize<double>(sizes[reduced]), 1.0)) *
         vectors / size;
}

std::optional<unsigned> ReductionBuilder::batchAxis() const {
  constexpr int64_t mostUnrolled = 48;
  int64_t lanes = widthAlong(reduced);
  int64_t vectors =
      llvm::divideCeilSigned(sizes[reduced].asConstant().value_or(0), lanes);
  if (lanes == 1 || vectors < 1 ||
      vectors > mostUnrolled / (5 + costOfMaps(source) + std::ssize(leaves)))
    return std::nullopt;
  for (unsigned axis : llvm::reverse(llvm::seq(dest.rank())))
    if (dest.runAlong(axis) % lanes == 0 &&
        !provablyAtMost(dest.sizes[axis], lanes - 1))
      return axis;
  return std::nullopt;
}

void ReductionBuilder::forEachOther(function_ref<void()> body,
                                    std::optional<unsigned> spared,
                                    unsigned from) {
  if (from == dest.rank())
    body();
  else if (from == reduced || from == laneAxis || from == spared)
    forEachOther(body, spared, from + 1);
  else
    loop(dest.sizes[from], [&](const LinearForm &i) {
      index[from] = i;
      forEachOther(body, spared, from + 1);
    });
}

void ReductionBuilder::forEachColumns(
    const Span &span, function_ref<void(const Columns &)> body) {
  SmallVector<int64_t> steps{kAccumulators * width};
  if (knownDivisor(span.size) % steps.back() != 0)
    steps.push_back(width);
  if (knownDivisor(span.size) % width != 0)
    steps.push_back(0);
  cover(span.size, steps, 1,
        [&](const LinearForm &start, const LinearForm &length) {
          int64_t vectors =
              std::max<int64_t>(length.asConstant().value_or(0) / width, 1);
          body({span.offset + start,
                vectors,
                {width, vectors > 1 ? width : length}});
        });
}

void ReductionBuilder::forEachVector(const Columns &columns, Carried &sums,
                                     function_ref<void(Value &)> visit) {
  for (auto [number, sum] : llvm::enumerate(sums)) {
    index[laneAxis] = columns.start + static_cast<int64_t>(number) * width;
    visit(sum);
  }
}

int64_t ReductionBuilder::rowsInRun() const {
  // Rows that are whole pages apart share one set of L1, which holds eight.
  bool areCrowded = llvm::any_of(leaves, [&](const Access &leaf) {
    int64_t pitch = leaf.pitchAlong(reduced);
    return pitch > 0 && pitch % 4096 == 0;
  });
  return areCrowded ? kRun / 2 : kRun;
}

void ReductionBuilder::forEachRun(function_ref<void(const Span &)> body) {
  const LinearForm &height = sizes[reduced];
  int64_t rows = rowsInRun();
  loop(max(ceilDivide(height, rows), 1), [&](const LinearForm &run) {
    body({run * rows, min(rows, height - run * rows)});
  });
}

void ReductionBuilder::joinEarlier(const Span &rows, const Columns &columns,
                                   Carried &sums,
                                   function_ref<void(Value &)> join) {
  sums = fold(min(rows.offset, 1), sums,
              [&](Carried &partial, const LinearForm &) {
                forEachVector(columns, partial, join);
              });
}

Value ReductionBuilder::neutral(int64_t lanes) {
  return splatConstant(neutralElementOf(function, dest.elementType()), lanes);
}

Value ReductionBuilder::combine(Value sum, Value more) {
  return applyFunction(*this, function, dest.elementType().isUnsignedInteger(),
                       {sum, more});
}

Value ReductionBuilder::read(const Lanes &lanes) {
  return evaluate(
      *this, source, lanes.width, [&](Value leaf, ArrayRef<Value> picks) {
        return readAlong(Access::of(leaf), index, laneAxis, lanes, picks);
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
  return function == Function::Add && dest.elementType().isF32() &&
         !provablyAtMost(terms, kMostInTurn);
}

Value ReductionBuilder::widened(Value sum) {
  return arith::ExtFOp::create(*this, withWidth(getF64Type(), widthOf(sum)),
                               sum);
}

Value ReductionBuilder::narrowed(Value total) {
  return arith::TruncFOp::create(*this, withWidth(getF32Type(), widthOf(total)),
                                 total);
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
