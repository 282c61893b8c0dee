//===- VectorSteps.cpp - A tree of maps as vector instructions ------------===//

#include "compiler/cube/vector/VectorSteps.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/tasks/Homes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Access withTwoAxes(Value tile) {
  Access access = Access::of(tile);
  access.sizes.resize(std::max(access.rank(), 2U), 1);
  return access;
}

static bool isInUb(Value tile) {
  std::optional<Home> home = Home::of(tile);
  return home && home->space() == cube::Space::UB;
}

VectorSteps::VectorSteps(StatementOp statement, std::array<unsigned, 2> axes)
    : axes(axes) {
  ReduceOp reduction = statement.getReduction();
  Value tree = reduction ? reduction.getSource() : statement.getSource();
  Forms sizes = withTwoAxes(reduction ? tree : statement.getDest()).sizes;
  whole = {sizes[axes[0]] != 1, sizes[axes[1]] != 1};
  // The first pass only finds the leaves that are really read.
  stepOf(tree);
  SmallVector<Step> found = std::exchange(steps, {});
  known.clear();
  buffers.clear();
  for (const Step &step : found)
    if (step.tile && !Access::of(step.tile).isIota())
      stepOf(step.tile);

  size_t last = stepOf(tree);
  Type from = typeOf(tree).getElementType();
  Type to = statement.getDest().getType().getElementType();
  const Step &result = steps[last];
  bool isReady = getSignless(from) == getSignless(to) &&
                 last + 1 == steps.size() && !result.constant;
  if (!reduction) {
    bool isLoaded = result.buffer &&
                    !buffers[*result.buffer].isTurned ==
                        (result.varies != Varies{true, false}) &&
                    result.type == to && !isInUb(statement.getDest());
    isReady &= result.varies == whole && (!result.tile || isLoaded);
  }
  if (!isReady)
    move(last, from, to, reduction ? result.varies : whole);
  assignBuffers(reduction ? Value() : statement.getDest());
  if (Step & final = steps.back();
      !reduction && !final.inputs.empty() && final.buffer)
    buffers[*final.buffer].type = to;
}

size_t VectorSteps::add(Step step) {
  steps.push_back(std::move(step));
  return steps.size() - 1;
}

size_t VectorSteps::addBuffer(Buffer::Role role, const Step &step) {
  buffers.push_back(
      {role, step.type, step.varies, step.varies == Varies{true, false}});
  return buffers.size() - 1;
}

size_t VectorSteps::addLeaf(Value leaf) {
  Access access = withTwoAxes(leaf);
  for (auto [number, step] : llvm::enumerate(steps))
    if (step.tile && withTwoAxes(step.tile) == access)
      return number;
  Step step{.type = access.elementType(), .tile = leaf};
  for (size_t i : {0, 1})
    step.varies[i] = whole[i] && access.rootAxisOf(axes[i]);
  if (!isInUb(leaf)) {
    step.buffer =
        addBuffer(access.isIota() ? Buffer::Scratch : Buffer::Input, step);
    // A load follows the grain of GM, and the vector unit turns the strip.
    buffers.back().isTurned |= step.varies[0] && access.runAlong(axes[0]) > 1 &&
                               access.runAlong(axes[1]) == 1;
  }
  return add(step);
}

/// As a `tile.move` converts.
size_t VectorSteps::move(size_t step, Type from, Type to, Varies varies) {
  bool keepsBits = getSignless(from) == getSignless(to) && !to.isInteger(1);
  return add({.type = to,
              .varies = varies,
              .function = keepsBits ? Function::Bitcast : Function::Convert,
              .isUnsigned = !keepsBits && from.isUnsignedInteger(),
              .inputs = {step}});
}

/// `value` is a tile, or a scalar in a map's body.
size_t VectorSteps::stepOf(Value value) {
  value = originOf(value);
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  if (isa<TileType>(value.getType()))
    return known[value] = addLeaf(value);
  if (TypedAttr attr; matchPattern(value, m_Constant(&attr)))
    return known[value] = add({.type = value.getType(), .constant = attr});

  auto apply = dyn_cast<ApplyOp>(op);
  Step step{.type = value.getType(),
            .loc = op->getLoc(),
            .function = apply ? apply.getFunction() : Function::Convert,
            .isUnsigned = apply && apply.getIsUnsigned()};
  for (Value operand : op->getOperands()) {
    step.inputs.push_back(stepOf(operand));
    for (size_t i : {0, 1})
      step.varies[i] |= steps[step.inputs.back()].varies[i];
  }
  // Every step is rounded already.
  bool changesNothing = step.function == Function::Convert &&
                        op->getOperand(0).getType() == step.type;
  return known[value] = changesNothing ? step.inputs.front() : add(step);
}

/// The last step goes where the result does, and so do those that lead up to it
/// in place.
void VectorSteps::placeResult(Value dest, ArrayRef<size_t> lastUse) {
  Step &final = steps.back();
  if (final.tile && buffers[final.buffer.value()].role == Buffer::Input) {
    buffers[*final.buffer].role = Buffer::Passing;
    return;
  }
  // The old values of a tile in UB last until this step.
  size_t lastRead = 0;
  for (auto [step, use] : llvm::zip_equal(steps, lastUse))
    if (step.tile && rootOf(step.tile) == rootOf(dest))
      lastRead = std::max(lastRead, use);
  std::optional<size_t> buffer = final.buffer;
  if (buffer)
    buffers[*buffer].role = Buffer::Output;
  else if (!isInUb(dest))
    buffer = addBuffer(Buffer::Output, final);
  for (size_t number = steps.size() - 1;;) {
    Step &step = steps[number];
    step.buffer = buffer;
    if (!buffer)
      step.tile = dest;
    const size_t *input = llvm::find_if(step.inputs, [&](size_t earlier) {
      const Step &own = steps[earlier];
      return !own.inputs.empty() && lastUse[earlier] == number &&
             earlier >= lastRead && own.varies == step.varies &&
             getSignless(own.type) == getSignless(step.type);
    });
    if (input == step.inputs.end())
      return;
    number = *input;
  }
}

/// What stays on the vector pipe gives up its buffer at its last use. Loads and
/// the result keep theirs, so that other pipes can run ahead and behind.
void VectorSteps::assignBuffers(Value dest) {
  SmallVector<size_t> lastUse(steps.size());
  for (auto [number, step] : llvm::enumerate(steps))
    for (size_t input : step.inputs)
      lastUse[input] = number;
  if (dest)
    placeResult(dest, lastUse);
  SmallVector<size_t> free;
  for (auto [number, step] : llvm::enumerate(steps)) {
    for (size_t input : step.inputs)
      if (std::optional<size_t> buffer = steps[input].buffer;
          buffer && buffers[*buffer].role == Buffer::Scratch &&
          lastUse[input] == number && !llvm::is_contained(free, *buffer))
        free.push_back(*buffer);
    if (step.buffer || step.tile || step.constant)
      continue;
    auto *reused = llvm::find_if(free, [&, &step = step](size_t buffer) {
      return buffers[buffer].type == step.type &&
             buffers[buffer].varies == step.varies &&
             buffers[buffer].isTurned == (step.varies == Varies{true, false});
    });
    step.buffer =
        reused == free.end() ? addBuffer(Buffer::Scratch, step) : *reused;
    if (reused != free.end())
      free.erase(reused);
  }
}

} // namespace fractile
