//===- OpenPhases.cpp - Puts each task and its loops into a phase ---------===//
//
// Needs tasks without statements. Guarantees that each is in an unscheduled
// phase, along with the loops and conditions that do nothing else. Says what
// has become of the user's loops.
//
//   tile.loop parallel %i in %n {   ->   cube.phase block on %c24 unscheduled {
//     cube.task { ... }                    tile.loop parallel %i in %n {
//                                            cube.task { ... }
//
//===----------------------------------------------------------------------===//

#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_OPENPHASES
#include "compiler/cube/Passes.h.inc"

/// The tiles that stood for buffers on the chip have done their part.
static void dropKeptTiles(Operation *scope) {
  for (cube::KeepOp keep : collect<cube::KeepOp>(scope)) {
    auto tile = keep.getTile().getDefiningOp<AllocOp>();
    keep.erase();
    eraseIfUnused(tile);
  }
}

/// On one core, the parts of a task differ only in their lags.
static void joinUnits(cube::TaskOp task) {
  if (task.getUnit() == cube::Unit::Vector)
    task.setUnit(cube::Unit::Cube);
  for (cube::OnOp region : collect<cube::OnOp>(task))
    region.setUnit(cube::Unit::Cube);
}

static cube::PhaseOp openPhase(cube::TaskOp task) {
  if (chipOf(task).isOneCore)
    joinUnits(task);
  SmallVector<Operation *> nest = nestOf(task);
  Operation *outermost = nest.empty() ? task.getOperation() : nest.back();
  IndexBuilder builder(outermost);
  builder.setLoc(task.getLoc());
  auto phase = cube::PhaseOp::create(
      builder, task.getUnit(),
      builder.value(chipOf(task).cores(toRuntime(task.getUnit()))),
      /*unscheduled=*/true, task.getOneSlot());
  Block *body = builder.createBlock(&phase.getRegion(), {},
                                    builder.getIndexType(), task.getLoc());
  outermost->moveBefore(body, body->end());
  return phase;
}

static void explain(LoopOp loop, StringRef whySerial) {
  InFlightDiagnostic remark = emitRemark(loop.getLoc());
  remark << describeLoop(loop);
  if (taskOf(loop))
    remark << " runs in order, within each of the phase's items";
  else if (loop->getParentOfType<cube::PhaseOp>())
    remark << " is parallel: its iterations are dealt to the cores";
  else
    remark << " stays serial, with a phase or more for each iteration: "
           << (whySerial.empty() ? "each is shared among the cores by itself"
                                 : whySerial);
}

namespace {
struct OpenPhases : impl::OpenPhasesBase<OpenPhases> {
  void runOnOperation() override {
    dropKeptTiles(getOperation());
    SmallVector<cube::TaskOp> tasks = collect<cube::TaskOp>(getOperation());
    for (auto [number, task] : llvm::enumerate(tasks)) {
      cube::Unit unit = task.getUnit();
      openPhase(task);
      emitRemark(task.getLoc())
          << "phase " << number + 1 << " of " << tasks.size() << " is on the "
          << (unit == cube::Unit::Block ? "cube and vector"
                                        : stringifyUnit(unit))
          << (chipOf(task).isOneCore ? " units" : " cores");
    }
    getOperation().walk<WalkOrder::PreOrder>([](LoopOp loop) {
      if (Attribute reason = loop->removeAttr(kWhySerialAttr))
        explain(loop, cast<StringAttr>(reason));
    });
  }
};
} // namespace

} // namespace fractile
