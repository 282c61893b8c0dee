//===- Rehearse.cpp - Goes through a phase's loops before it starts -------===//

#include "compiler/cube/schedule/Rehearse.h"

#include "compiler/builders/IndexBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

void rehearse(cube::PhaseOp phase,
              function_ref<void(Rehearsal &, Operation *)> visit) {
  Rehearsal rehearsal(phase, phase);
  Value zero = IndexBuilder(phase).value(0);
  std::function<bool(Operation *)> enter = [&](Operation *op) {
    bool isTransparent = isa<cube::PhaseOp, cube::TaskOp, cube::OnOp>(op);
    if (auto region = dyn_cast<cube::OnOp>(op))
      rehearsal.copies.map(region.getHalf(), zero);
    if (isTransparent)
      for (Operation &inner : op->getRegion(0).front())
        rehearsal.add(&inner, enter);
    visit(rehearsal, op);
    return isTransparent;
  };
  enter(phase);
}

} // namespace fractile
