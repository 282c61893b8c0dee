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

/// Whether a core of that kind reaches the buffer, as `op` uses it.
static bool reaches(cube::Unit unit, Value buffer, Operation *op,
                    const Chip &chip) {
  Space space = cube::spaceOf(buffer);
  auto window = buffer.getDefiningOp<cube::WindowOp>();
  bool namesCore = window && window.getHalf();
  if (chip.isOneCore)
    return !namesCore && chip.bytes[toRuntime(space)] > 0;
  if (unit == cube::Unit::Vector)
    return space == Space::UB || (op->getParentOfType<cube::OnOp>() &&
                                  cube::pipeOf(op) == cube::Pipe::MTE3);
  if (space != Space::UB)
    return true;
  // A cube core on its own has a UB to itself, where there is a path to one.
  return hasPath(chip, Space::L0C, space) &&
         namesCore == static_cast<bool>(op->getParentOfType<cube::OnOp>());
}

static LogicalResult verifyReach(Operation *op, cube::Unit unit,
                                 const Chip &chip) {
  if (auto on = op->getParentOfType<cube::OnOp>())
    unit = on.getUnit();
  if (unit == cube::Unit::Block)
    return isa<cube::AllocOp>(op) ? success()
                                  : op->emitOpError("must be in a cube.on");
  auto alloc = dyn_cast<cube::AllocOp>(op);
  for (Value buffer : alloc ? ValueRange(op->getResults()) : op->getOperands())
    if (isa<cube::BufferType>(buffer.getType()) &&
        !reaches(unit, buffer, op, chip))
      return op->emitOpError(alloc ? "is in " : "uses ")
             << nameOf(cube::spaceOf(buffer)) << ", which a "
             << stringifyUnit(unit) << " core of the " << StringRef(chip.name)
             << " lacks";
  return success();
}

static LogicalResult verifyCores(Operation *op, int64_t most) {
  int64_t cores = getConstantIntValue(op->getOperand(0)).value_or(0);
  if (cores < 1 || cores > most)
    return op->emitOpError("needs a constant number of cores from 1 to ")
           << most;
  return success();
}

static LogicalResult verifyAlloc(cube::AllocOp alloc, const Chip &chip) {
  Space space = alloc.getType().getSpace();
  if (!alloc.getAddress())
    return alloc.emitOpError("needs an address");
  uint64_t end = *alloc.getAddress() + alloc.getBytes();
  int64_t capacity = chip.bytes[toRuntime(space)];
  if (end <= static_cast<uint64_t>(capacity))
    return success();
  return emitCapacityError(alloc.getLoc(),
                           llvm::formatv("{0} needs {1} bytes and has {2}",
                                         nameOf(space), end, capacity),
                           "Use smaller tiles or fewer slots.");
}

/// What the chip lacks to run the op, if anything.
static std::optional<std::string> findLack(Operation *op, const Chip &chip) {
  if (isa<cube::FixpipeOp>(op) && !chip.hasFixpipe())
    return "fixpipe; copy the sums to ub";
  if (isa<cube::CopyOp>(op) && cube::spaceOf(op->getOperand(0)) == Space::L0C &&
      chip.hasFixpipe())
    return "way out of L0C but fixpipe";
  if (isa<cube::SetCrossFlagOp, cube::WaitCrossFlagOp>(op) && chip.isOneCore)
    return "cross-core flags";
  auto mmad = dyn_cast<cube::MmadOp>(op);
  if (mmad && !canMultiply(chip, cube::elementTypeOf(mmad.getLhs()),
                           cube::elementTypeOf(mmad.getRhs())))
    return "mmad for these types";
  return std::nullopt;
}

static LogicalResult verifyPhase(cube::PhaseOp phase) {
  const Chip &chip = chipOf(phase);
  if (failed(verifyCores(phase, chip.cores(toRuntime(phase.getUnit())))))
    return failure();
  for (cube::OnOp on : collect<cube::OnOp>(phase))
    if (failed(verifyCores(on, coresInBlock(chip, on.getUnit()))))
      return failure();
  for (Operation *op : collect<Operation *>(phase)) {
    if (std::optional<std::string> lack = findLack(op, chip))
      return op->emitOpError("cannot run on the ")
             << StringRef(chip.name) << ", which has no " << *lack;
    if (!isa<cube::CopyOp, cube::FixpipeOp>(op))
      continue;
    Space from = cube::spaceOf(op->getOperand(0));
    Space to = cube::spaceOf(op->getOperand(1));
    if (!hasPath(chip, from, to))
      return op->emitOpError("goes from ")
             << nameOf(from) << " to " << nameOf(to) << ", and the "
             << StringRef(chip.name) << " has no such path";
  }
  for (Operation *op : collect<Operation *>(phase))
    if ((cube::pipeOf(op) || isa<cube::AllocOp>(op)) &&
        failed(verifyReach(op, phase.getUnit(), chip)))
      return failure();
  return success(
      llvm::all_of(collect<cube::AllocOp>(phase), [&](cube::AllocOp alloc) {
        return succeeded(verifyAlloc(alloc, chip));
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
