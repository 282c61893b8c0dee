//===- KeepOperands.cpp - Loads an operand into L1 once for all its uses --===//
//
// Needs split statements. In a task, an operand that a loop or the matmul's own
// tiles would load again and again stays in L1, if there is room.
//
//   loop { s = q @ k[j].T }   ->   cube.keep %t in <l1>
//                                  t = q
//                                  loop { s = t @ k[j].T }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_KEEPOPERANDS
#include "compiler/cube/Passes.h.inc"

using cube::Space;

static bool staysInRange(const Access &access) {
  return llvm::all_of(
      llvm::enumerate(sizesOf(access.root)), [&](const auto &size) {
        auto [low, high] = access.extent(size.index());
        return provablyAtMost(0, low) && provablyAtMost(high + 1, size.value());
      });
}

/// The outermost loop of the task in which the operand is always the same.
static LoopOp findReuse(StatementOp statement, const Access &access) {
  LoopOp found;
  for (Operation *op = statement->getParentOp(); !isa<cube::TaskOp>(op);
       op = op->getParentOp()) {
    auto isFixed = [&](const LinearForm &form) {
      return form.isInvariantIn(op);
    };
    // Its bounds were checked only where it is used.
    bool isSafe = op == statement->getParentOp() && isa<LoopOp>(op);
    if ((!isSafe && !staysInRange(access)) || isDefinedIn(access.root, op) ||
        writesTo(op, access.root) || !llvm::all_of(access.sizes, isFixed) ||
        !llvm::all_of(access.coordinates, [&](const Access::Coordinate &at) {
          return isFixed(at.offset);
        }))
      break;
    if (auto loop = dyn_cast<LoopOp>(op))
      found = loop;
  }
  return found;
}

static void keepOperand(StatementOp statement, OpOperand &operand) {
  MatmulOp matmul = statement.getMatmul();
  Access access = Access::of(operand.get());
  cube::PlanAttr plan = cube::planOf(matmul);
  bool isLeft = operand.getOperandNumber() == 0;
  LoopOp loop = findReuse(statement, access);
  bool isReloaded = !provablyAtMost(sizesOf(matmul)[isLeft ? 1 : 0],
                                    (isLeft ? plan.getN() : plan.getM())[1]);
  if ((!loop && !isReloaded) || placeAskedFor(access.root) == Space::L1)
    return;
  bool isTransposed = access.pitchAlong(0) < access.pitchAlong(1);
  if (isTransposed)
    access.swapAxes(0, 1);
  cube::BufferType type =
      bufferFor(Space::L1, boundOf(access.sizes[0]), boundOf(access.sizes[1]),
                access.elementType());
  if (!type ||
      type.getBytes() > std::min(roomIn(taskOf(statement), Space::L1, 2),
                                 residentShareOf(chipOf(statement), Space::L1)))
    return;

  StatementBuilder builder(loop ? loop : statement.getOperation());
  builder.setLoc(matmul.getLoc());
  Access kept = Access::of(builder.alloc(access.sizes, access.elementType()));
  Home::keepMatrix(kept, type, 1);
  builder.when(builder.atMost(1, loop ? LinearForm::of(loop.getCount()) : 1),
               [&] { builder.assign(builder.view(access), kept.root); });
  if (isTransposed)
    kept.swapAxes(0, 1);
  operand.set(builder.view(kept));
}

namespace {
struct KeepOperands : impl::KeepOperandsBase<KeepOperands> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      if (MatmulOp matmul = statement.getMatmul();
          matmul && cube::planOf(matmul) && taskOf(statement) &&
          !readsUnfolded(matmul) &&
          !taskOf(statement)->hasAttr(kStreamBytesAttr))
        for (OpOperand &operand : matmul->getOpOperands())
          keepOperand(statement, operand);
  }
};
} // namespace

} // namespace fractile
