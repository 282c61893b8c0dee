//===- VerifyChip.cpp - Refuses what this chip cannot run -----------------===//
//
// Guarantees that each phase keeps to the target chip's cores, buffers and
// paths. The ops' own verifiers know only what is true of every chip.
//
//===----------------------------------------------------------------------===//

#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "compiler/target/Diagnostics.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_VERIFYCHIP
#include "compiler/cube/Passes.h.inc"

using cube::Space;

static bool hasPath(const Chip &chip, Space from, Space to) {
  return chip.rates[toRuntime(from)][toRuntime(to)] > 0;
}

static LogicalResult verifyAlloc(cube::AllocOp alloc, cube::Unit unit,
                                 const Chip &chip) {
  Space space = alloc.getType().getSpace();
  // A cube core reaches a vector core's UB only where there is a path to it.
  if (unit == cube::Unit::Vector
          ? space != Space::UB
          : space == Space::UB && !hasPath(chip, Space::L0C, space))
    return alloc.emitOpError("is in ")
           << nameOf(space) << ", which a " << stringifyUnit(unit)
           << " core of the " << StringRef(chip.name) << " lacks";
  if (!alloc.getAddress())
    return alloc.emitOpError("needs an address");
  uint64_t end =
      *alloc.getAddress() + alloc.getSlots() * alloc.getType().getBytes();
  int64_t capacity = chip.bytes[toRuntime(space)];
  if (end <= static_cast<uint64_t>(capacity))
    return success();
  return emitCapacityError(alloc.getLoc(),
                           llvm::formatv("{0} needs {1} bytes and has {2}",
                                         nameOf(space), end, capacity),
                           "Use smaller tiles or fewer slots.");
}

static LogicalResult verifyPhase(cube::PhaseOp phase) {
  const Chip &chip = chipOf(phase);
  int64_t most = chip.cores(toRuntime(phase.getUnit()));
  int64_t cores = getConstantIntValue(phase.getCores()).value_or(0);
  if (cores < 1 || cores > most)
    return phase.emitOpError("needs a constant number of cores from 1 to ")
           << most;
  for (Operation *op : collect<Operation *>(phase)) {
    if (!isa<cube::CopyOp, cube::FixpipeOp>(op))
      continue;
    Space from = cube::spaceOf(op->getOperand(0));
    Space to = cube::spaceOf(op->getOperand(1));
    if (!hasPath(chip, from, to))
      return op->emitOpError("goes from ")
             << nameOf(from) << " to " << nameOf(to) << ", and the "
             << StringRef(chip.name) << " has no such path";
  }
  return success(
      llvm::all_of(collect<cube::AllocOp>(phase), [&](cube::AllocOp alloc) {
        return succeeded(verifyAlloc(alloc, phase.getUnit(), chip));
      }));
}

namespace {
struct VerifyChip : impl::VerifyChipBase<VerifyChip> {
  void runOnOperation() override {
    for (cube::PhaseOp phase : collect<cube::PhaseOp>(getOperation()))
      if (failed(verifyPhase(phase)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
