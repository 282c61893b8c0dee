//===- Statement.cpp - A move with the tiles computed for it --------------===//

#include "compiler/analysis/Statement.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

bool isComputed(Value tile) {
  return isa_and_present<MapOp, MatmulOp>(tile.getDefiningOp());
}

Axes ownAxes(Value tile) {
  return Axes(
      llvm::to_vector(llvm::seq(static_cast<int>(typeOf(tile).getRank()))));
}

SmallVector<std::pair<Value, Axes>, 2> inputsOf(Operation *op,
                                                const Axes &axes) {
  SmallVector<std::pair<Value, Axes>, 2> inputs;
  for (Value operand : op->getOperands())
    if (isa<TileType>(operand.getType()))
      inputs.emplace_back(operand, axes);
  if (isa<MatmulOp>(op)) {
    inputs[0].second[axes.size() - 1] = kContracted;
    inputs[1].second[axes.size() - 2] = kContracted;
  }
  return inputs;
}

static void addLeaves(Value tile, const Axes &axes,
                      SmallVectorImpl<Leaf> &leaves) {
  if (!isComputed(tile)) {
    leaves.push_back({tile, axes});
    return;
  }
  for (const auto &[input, inputAxes] : inputsOf(tile.getDefiningOp(), axes))
    addLeaves(input, inputAxes, leaves);
}

SmallVector<Leaf, 2> leavesOf(Value tile) {
  SmallVector<Leaf, 2> leaves;
  addLeaves(tile, ownAxes(tile), leaves);
  return leaves;
}

MatmulOp matmulOf(Value tile) {
  if (auto map = tile.getDefiningOp<MapOp>())
    for (Value input : map.getInputs())
      if (MatmulOp matmul = matmulOf(input))
        return matmul;
  return tile.getDefiningOp<MatmulOp>();
}

void eraseWithTree(Operation *op) {
  llvm::SmallSetVector<Operation *, 4> inputs;
  for (Value operand : op->getOperands())
    if (isComputed(operand))
      inputs.insert(operand.getDefiningOp());
  op->erase();
  for (Operation *input : inputs)
    if (input->use_empty())
      eraseWithTree(input);
}

} // namespace fractile
