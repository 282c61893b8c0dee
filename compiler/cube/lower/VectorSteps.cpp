//===- VectorSteps.cpp - A tree of maps as vector instructions ------------===//

#include "compiler/cube/lower/VectorSteps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

VectorSteps::VectorSteps(Value tile, Type resultType) {
  // The first pass only finds the leaves that are really read.
  stepOf(tile);
  SmallVector<Step> found = std::exchange(all, {});
  known.clear();
  for (const Step &step : found)
    if (step.leaf)
      stepOf(step.leaf);
  convert(convert(stepOf(tile), typeOf(tile).getElementType()), resultType);
  assignBuffers();
}

size_t VectorSteps::add(Step step) {
  all.push_back(std::move(step));
  return all.size() - 1;
}

size_t VectorSteps::convert(size_t step, Type type) {
  return all[step].type == type ? step : add({.type = type, .inputs = {step}});
}

/// `value` is a tile, or a scalar in a map's body.
size_t VectorSteps::stepOf(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  size_t step = 0;
  if (auto map = dyn_cast_if_present<MapOp>(op)) {
    step = stepOf(map.getBody()->getTerminator()->getOperand(0));
  } else if (auto type = dyn_cast<TileType>(value.getType())) {
    step = add({.type = type.getElementType(), .leaf = value});
  } else if (auto argument = dyn_cast<BlockArgument>(value)) {
    step = stepOf(cast<MapOp>(argument.getOwner()->getParentOp())
                      .getInputs()[argument.getArgNumber()]);
  } else if (TypedAttr attr; matchPattern(value, m_Constant(&attr))) {
    step = add({.type = value.getType(), .constant = attr});
  } else {
    step = add({.type = value.getType(),
                .apply = dyn_cast<ApplyOp>(op),
                .inputs = llvm::map_to_vector<3>(
                    op->getOperands(),
                    [&](Value operand) { return stepOf(operand); })});
  }
  return known[value] = step;
}

/// What stays on the vector pipe gives up its buffer after its last use. Loads
/// and the result keep theirs, so that other pipes can run ahead and behind.
void VectorSteps::assignBuffers() {
  SmallVector<size_t> lastUse(all.size());
  for (auto [number, step] : llvm::enumerate(all))
    for (size_t input : step.inputs)
      lastUse[input] = number;
  SmallVector<size_t> free;
  for (auto [number, step] : llvm::enumerate(all)) {
    auto *reused = llvm::find_if(free, [&, type = step.type](size_t buffer) {
      return types[buffer] == type;
    });
    if (reused == free.end() || number + 1 == all.size()) {
      step.buffer = types.size();
      types.push_back(step.type);
    } else {
      step.buffer = *reused;
      free.erase(reused);
    }
    for (size_t input : step.inputs)
      if (!all[input].leaf && lastUse[input] == number &&
          !llvm::is_contained(free, all[input].buffer))
        free.push_back(all[input].buffer);
  }
}

} // namespace fractile
