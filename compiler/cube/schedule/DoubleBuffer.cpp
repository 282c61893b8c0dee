//===- DoubleBuffer.cpp - Gives buffers two slots where they fit ----------===//
//
// Needs unscheduled phases. In each memory that can hold it all twice, a buffer
// in a loop alternates between two slots, so that one is filled while the other
// is used. Says so where there is room for only one.
//
//   %a = cube.alloc      ->      %both = cube.alloc slots 2
//                                %a = cube.slot %both[%i mod 2]
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/IndexBuilder.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_DOUBLEBUFFER
#include "compiler/cube/Passes.h.inc"

/// A number that changes parity from one run of `alloc` to the next, if it runs
/// more than once. A short loop may upset that, which costs only overlap.
static std::optional<LinearForm> runNumber(cube::AllocOp alloc) {
  std::optional<LinearForm> number;
  int64_t weight = 1;
  for (Operation *op = alloc->getParentOp(); !isa<cube::PhaseOp>(op);
       op = op->getParentOp())
    if (auto loop = dyn_cast<LoopOp>(op)) {
      number =
          number.value_or(0) + LinearForm::ofAtom(loop.getIndex()) * weight;
      weight &= upperBound(LinearForm::of(loop.getCount())).value_or(1);
    }
  return number;
}

static void doubleBuffer(cube::PhaseOp phase) {
  if (!phase.getUnscheduled() || phase.getOneSlot())
    return;
  llvm::MapVector<cube::Space, SmallVector<cube::AllocOp>> bySpace;
  for (cube::AllocOp alloc : collect<cube::AllocOp>(phase))
    bySpace[alloc.getType().getSpace()].push_back(alloc);

  IndexBuilder builder(phase);
  for (auto &[space, allocs] : bySpace) {
    int64_t bytes = 0;
    for (cube::AllocOp alloc : allocs)
      bytes += alloc.getType().getBytes();
    int64_t capacity = chipOf(phase).bytes[toRuntime(space)];
    if (2 * bytes > capacity) {
      emitRemark(phase.getLoc())
          << nameOf(space) << " has one slot, not two: it takes " << bytes
          << " of " << capacity << " bytes";
      continue;
    }
    for (cube::AllocOp alloc : allocs)
      if (std::optional<LinearForm> number = runNumber(alloc)) {
        alloc.setSlots(2);
        builder.setInsertionPointAfter(alloc);
        auto slot = cube::SlotOp::create(
            builder, alloc.getType(), alloc.getResult(),
            builder.value(*number - builder.divide(*number, 2) * 2));
        alloc.getResult().replaceAllUsesExcept(slot, slot);
      }
  }
}

namespace {
struct DoubleBuffer : impl::DoubleBufferBase<DoubleBuffer> {
  void runOnOperation() override {
    llvm::for_each(collect<cube::PhaseOp>(getOperation()), doubleBuffer);
  }
};
} // namespace

} // namespace fractile
