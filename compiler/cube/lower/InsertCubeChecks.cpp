//===- InsertCubeChecks.cpp - Checks hand-written phases ------------------===//
//
// Guarantees for the cube ops in a kernel's own text what `tile-insert-checks`
// does for the others: a window has the size of its tile in GM, and a slot
// exists.
//
//   %a = cube.slot %both[%i]   ->   tile.check index %ok, "slot {0} is ..."
//                                   %a = cube.slot %both[%i]
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/builders/CheckBuilder.h"
#include "compiler/cube/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_INSERTCUBECHECKS
#include "compiler/cube/Passes.h.inc"

namespace {

class CubeChecker : CheckBuilder {
public:
  using CheckBuilder::CheckBuilder;

  void check(cube::CopyOp copy) {
    checkWindow(copy.getWindow(), copy.getDest());
  }

  void check(cube::FixpipeOp fixpipe) {
    checkWindow(fixpipe.getWindow(), fixpipe.getDest());
  }

  void check(cube::SlotOp slot) {
    LinearForm index = LinearForm::of(slot.getIndex());
    auto slots = static_cast<int64_t>(
        slot.getBuffer().getDefiningOp<cube::AllocOp>().getSlots());
    require(
        Fault::Index,
        createOrFold<arith::AndIOp>(atMost(0, index), atMost(index, slots - 1)),
        "slot {0} is out of range for a buffer of {1}", {index, slots});
  }

private:
  /// The emulator checks the bounds of what is on the chip, but cannot know
  /// GM's.
  void checkWindow(ValueRange window, Value dest) {
    if (cube::spaceOf(dest) != cube::Space::GM)
      return;
    for (auto [from, to] : llvm::zip_equal(window.take_back(2), sizesOf(dest)))
      requireEqual(LinearForm::of(from), to,
                   "cannot copy an axis of size {0} into one of size {1}");
  }
};

} // namespace

namespace {
struct InsertCubeChecks : impl::InsertCubeChecksBase<InsertCubeChecks> {
  void runOnOperation() override {
    for (Operation *op : collect<Operation *>(getOperation()))
      TypeSwitch<Operation *>(op)
          .Case<cube::CopyOp, cube::FixpipeOp, cube::SlotOp>(
              [](auto checked) { CubeChecker(checked).check(checked); });
  }
};
} // namespace

} // namespace fractile
