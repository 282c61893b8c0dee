//===- Nest.cpp - The loops whose iterations the cores share --------------===//

#include "compiler/cube/tasks/Nest.h"

#include "compiler/analysis/Bounds.h"
#include "runtime/cube/isa/Instructions.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// An item has only so many indices, and `openTask` needs four.
constexpr size_t kMostOwnLoops = 4;

bool doesOnly(Operation *outer, Operation *inner) {
  auto loop = dyn_cast<LoopOp>(outer);
  auto branch = dyn_cast<scf::IfOp>(outer);
  if (loop ? !loop.getParallel() : !branch || branch.elseBlock() != nullptr)
    return false;
  return llvm::all_of(*inner->getBlock(), [&](Operation &op) {
    // Every core reads each index, so none may change one.
    if (auto load = dyn_cast<LoadOp>(op))
      return !writesTo(outer, load.getSource());
    return &op == inner || isMemoryEffectFree(&op);
  });
}

SmallVector<Operation *> nestOf(Operation *op) {
  size_t room =
      runtime::cube::kMostIndices - (isa<cube::TaskOp>(op) ? 0 : kMostOwnLoops);
  SmallVector<Operation *> nest;
  for (; nest.size() < room && doesOnly(op->getParentOp(), op);
       op = nest.back())
    nest.push_back(op->getParentOp());
  // A phase that does not run needs no barrier.
  while (!nest.empty() && !isa<LoopOp>(nest.back()))
    nest.pop_back();
  return nest;
}

int64_t tripsOf(LoopOp loop) {
  constexpr int64_t guess = 32;
  return std::max<int64_t>(
      upperBound(LinearForm::of(loop.getCount())).value_or(guess), 1);
}

int64_t repeatsOf(Operation *op) {
  constexpr int64_t plenty = 1 << 20;
  int64_t repeats = 1;
  for (Operation *outer : nestOf(op))
    if (auto loop = dyn_cast<LoopOp>(outer))
      repeats = std::min(repeats * std::min(tripsOf(loop), plenty), plenty);
  return repeats;
}

bool repeatsWithin(Operation *op, Operation *ancestor) {
  auto loop = op->getParentOfType<LoopOp>();
  return loop && ancestor->isProperAncestor(loop);
}

int64_t boundOf(const LinearForm &size) {
  return std::clamp<int64_t>(upperBound(size).value_or(kMaxElements), 1,
                             kMaxElements);
}

cube::OnOp openRegion(IndexBuilder &builder, cube::Unit unit, int64_t lag) {
  auto region = cube::OnOp::create(
      builder, unit,
      builder.value(coresInBlock(
          chipOf(builder.getInsertionBlock()->getParentOp()), unit)),
      lag);
  region.getRegion().emplaceBlock().addArgument(builder.getIndexType(),
                                                builder.getLoc());
  return region;
}

std::optional<cube::Unit> unitAround(Operation *op) {
  if (auto on = op->getParentOfType<cube::OnOp>())
    return on.getUnit();
  if (cube::TaskOp task = taskOf(op))
    return task.getUnit();
  auto phase = op->getParentOfType<cube::PhaseOp>();
  return phase ? std::optional(phase.getUnit()) : std::nullopt;
}

int64_t lagOf(Operation *op) {
  auto on = op->getParentOfType<cube::OnOp>();
  return on ? static_cast<int64_t>(on.getLag()) : 0;
}

int64_t bandFor(int64_t cores, int64_t height, int64_t width) {
  return std::lround(std::sqrt(static_cast<double>(cores * width) /
                               static_cast<double>(height)));
}

Forms NestBuilder::pointAt(LinearForm number, const Forms &counts) {
  Forms point(counts.size());
  size_t first =
      llvm::find_if(counts,
                    [](const LinearForm &count) { return count != 1; }) -
      counts.begin();
  for (size_t axis : llvm::reverse(llvm::seq(first, counts.size()))) {
    // The division may move out to where the count is still 0.
    LinearForm count = max(counts[axis], 1);
    LinearForm rest = axis == first ? 0 : divide(number, count);
    point[axis] = number - multiply(rest, count);
    number = rest;
  }
  return point;
}

Span NestBuilder::blockAt(const LinearForm &number, const LinearForm &step,
                          const LinearForm &size) {
  LinearForm start = multiply(number, step);
  if (!step.asConstant())
    return {start, capped(min(step, size - start), boundOf(step))};
  bool isEven = knownDivisor(size) % step.constantTerm() == 0;
  return {start,
          isEven && provablyAtMost(1, size) ? step : min(step, size - start)};
}

LinearForm NestBuilder::capped(const LinearForm &size, int64_t most) {
  if (size.asConstant())
    return size;
  return LinearForm::ofAtom(binary<arith::MinSIOp>(value(size), value(most)));
}

LinearForm NestBuilder::openLoop(const LinearForm &count) {
  if (count == 1)
    return 0;
  auto op = LoopOp::create(*this, value(count));
  op.setParallel(true);
  setInsertionPoint(op.getBody()->getTerminator());
  return LinearForm::ofAtom(op.getIndex());
}

Forms NestBuilder::openTask(const Forms &counts, cube::Unit unit,
                            int64_t band) {
  Forms outer = counts;
  if (band > 1)
    outer.pop_back_n(2);
  LinearForm items = 1;
  for (const LinearForm &count : outer)
    items = multiply(items, count);
  Forms point = pointAt(openLoop(items), outer);
  if (band > 1) {
    const LinearForm &rows = counts.end()[-2];
    if (std::optional<int64_t> count = rows.asConstant(); count > 0)
      band =
          llvm::divideCeilSigned(*count, llvm::divideCeilSigned(*count, band));
    Span own = blockAt(openLoop(ceilDivide(rows, band)), band, rows);
    LinearForm column = openLoop(counts.back());
    point.append({own.offset + openLoop(own.size), column});
  }
  task = cube::TaskOp::create(*this, ValueRange(), unit);
  createBlock(&task.getRegion());
  return point;
}

} // namespace fractile
