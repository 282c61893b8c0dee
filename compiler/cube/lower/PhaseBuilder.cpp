//===- PhaseBuilder.cpp - Spreads a statement over the cores --------------===//

#include "compiler/cube/lower/PhaseBuilder.h"

#include "compiler/analysis/Bounds.h"

using namespace mlir;

namespace fractile {

using tile::LoopOp;

PhaseBuilder::PhaseBuilder(tile::StatementOp statement, cube::Unit unit)
    : StatementBuilder(statement),
      cores(chipOf(statement).cores(toRuntime(unit))),
      loops(loopsSharedWith(statement)) {
  Operation *outermost =
      loops.empty() ? statement.getOperation() : loops.back();
  setInsertionPoint(outermost);
  phase = cube::PhaseOp::create(*this, unit, value(cores), /*unscheduled=*/true,
                                /*one_slot=*/false);
  Block *body = createBlock(&phase.getRegion(), {}, getIndexType(), getLoc());
  outermost->moveBefore(body, body->end());
  setInsertionPoint(statement);
}

LinearForm PhaseBuilder::remainder(const LinearForm &a, const LinearForm &b) {
  return a - multiply(divide(a, b), b);
}

Forms PhaseBuilder::pointAt(LinearForm number, const Forms &counts) {
  Forms point(counts.size());
  for (size_t axis = counts.size() - 1; axis > 0; --axis) {
    // The division may move out to where the count is still 0.
    LinearForm count = max(counts[axis], 1);
    point[axis] = remainder(number, count);
    number = divide(number, count);
  }
  point.front() = number;
  return point;
}

void PhaseBuilder::forEachItem(const Forms &counts,
                               function_ref<void(const Forms &)> body) {
  LinearForm items = 1;
  for (const LinearForm &count : counts)
    items = multiply(items, count);

  // Each iteration of the shared loops deals on from where the last one
  // stopped.
  LinearForm turn = LinearForm::ofAtom(phase.getBody()->getArgument(0));
  int64_t dealt = std::max<int64_t>(upperBound(items).value_or(1), 0) % cores;
  for (LoopOp shared : loops) {
    turn += LinearForm::ofAtom(shared.getIndex()) * ((cores - dealt) % cores);
    dealt = dealt * (tripsOf(shared) % cores) % cores;
  }
  LinearForm first = remainder(turn, cores);

  loop(divide(items - first + (cores - 1), cores),
       [&](const LinearForm &round) {
         body(pointAt(first + round * cores, counts));
       });
}

Value PhaseBuilder::buffer(cube::Space space, int64_t rows, int64_t columns,
                           Type elementType) {
  auto [height, width] = cube::fractalOf(space, elementType);
  auto type = cube::BufferType::get(
      getContext(), llvm::divideCeilSigned(rows, height) * height,
      llvm::divideCeilSigned(columns, width) * width, elementType, space);
  return cube::AllocOp::create(*this, type, IntegerAttr(), /*slots=*/1);
}

SmallVector<Value> PhaseBuilder::values(ArrayRef<LinearForm> forms) {
  return llvm::map_to_vector(
      forms, [&](const LinearForm &form) { return value(form); });
}

void PhaseBuilder::copy(Value source, ArrayRef<LinearForm> window, Value dest,
                        bool transpose) {
  cube::CopyOp::create(*this, source, dest, values(window), transpose);
}

} // namespace fractile
