//===- Statement.cpp - The tree of tiles in a statement -------------------===//

#include "compiler/analysis/Statement.h"

#include "compiler/analysis/Bounds.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

bool isComputed(Value tile) {
  return isa_and_present<ComputedOpInterface>(tile.getDefiningOp());
}

Axes ownAxes(Value tile) {
  return Axes(
      llvm::to_vector(llvm::seq(static_cast<int>(typeOf(tile).getRank()))));
}

SmallVector<std::pair<Value, Axes>, 2> inputsOf(Operation *op,
                                                const Axes &axes) {
  SmallVector<std::pair<Value, Axes>, 2> inputs;
  auto computed = cast<ComputedOpInterface>(op);
  for (auto [number, input] : llvm::enumerate(computed.getInputTiles())) {
    Axes own = computed.getAxisMap(number);
    for (int &axis : own)
      axis = axis == kContracted ? kContracted : axes[axis];
    inputs.emplace_back(input, std::move(own));
  }
  return inputs;
}

static void addNodes(Value tile, const Axes &axes, SmallVectorImpl<Node> &nodes,
                     llvm::SmallDenseSet<Value, 8> &seen) {
  // A leaf may be read along different axes, but a computed tile is not.
  if (isComputed(tile)) {
    if (!seen.insert(tile).second)
      return;
    for (const auto &[input, inputAxes] : inputsOf(tile.getDefiningOp(), axes))
      addNodes(input, inputAxes, nodes, seen);
  }
  nodes.push_back({tile, axes});
}

SmallVector<Node, 4> nodesOf(Value tile) {
  SmallVector<Node, 4> nodes;
  llvm::SmallDenseSet<Value, 8> seen;
  addNodes(tile, ownAxes(tile), nodes, seen);
  return nodes;
}

SmallVector<Node, 4> leavesOf(Value tile) {
  SmallVector<Node, 4> nodes = nodesOf(tile);
  llvm::erase_if(nodes, [](const Node &node) { return isComputed(node.tile); });
  return nodes;
}

SmallVector<Node, 4> memoryOf(StatementOp statement) {
  MoveOp move = statement.getMove();
  SmallVector<Node, 4> nodes = leavesOf(move.getSource());
  nodes.insert(nodes.begin(), {move.getDest(), ownAxes(move.getDest())});
  return nodes;
}

bool isTableOf(Value leaf, Value tile) {
  return typeOf(leaf).getRank() > typeOf(tile).getRank();
}

bool picks(Value tile) {
  return llvm::any_of(leavesOf(tile), [&](const Node &leaf) {
    return isTableOf(leaf.tile, tile);
  });
}

bool readsUnfolded(Value tile) {
  return llvm::any_of(leavesOf(tile), [](const Node &leaf) {
    return goesThroughUnfold(leaf.tile);
  });
}

static bool isIdentity(ApplyOp apply) {
  return apply.getFunction() == Function::Convert &&
         isa<Float32Type, Float64Type>(apply.getType()) &&
         apply.getInputs().front().getType() == apply.getType();
}

int64_t costOf(MapOp map) {
  int64_t cost = 0;
  for (Operation &op : map.getBody()->without_terminator())
    if (auto apply = dyn_cast<ApplyOp>(op))
      cost += isIdentity(apply) ? 0 : infoOf(apply.getFunction()).cost;
    else if (!op.hasTrait<OpTrait::ConstantLike>())
      cost += isa<PickOp>(op) ? 4 : 1;
  return cost;
}

int64_t costOfMaps(Value tile) {
  int64_t cost = 0;
  for (const Node &node : nodesOf(tile))
    if (auto map = node.tile.getDefiningOp<MapOp>())
      cost += costOf(map);
  return cost;
}

bool onlyConverts(MapOp map) {
  Block *body = map.getBody();
  auto apply = body->getTerminator()->getOperand(0).getDefiningOp<ApplyOp>();
  return apply && apply.getFunction() == Function::Convert &&
         !apply.getIsUnsigned() && body->getNumArguments() == 1 &&
         body->getArgument(0).hasOneUse() &&
         apply.getInputs().front() == body->getArgument(0);
}

Type sumTypeOf(MatmulOp matmul) {
  Builder builder(matmul.getContext());
  if (matmul.getType().getElementType().isInteger())
    return builder.getI32Type();
  return matmul.getType().getElementType().isF64() ? Type(builder.getF64Type())
                                                   : builder.getF32Type();
}

int64_t safeDepthOf(MatmulOp matmul) {
  // An operand that a pack has widened may have had either sign.
  auto largest = [](Value operand) {
    return typeOf(operand).getElementType().isSignlessInteger(8) ? 128 : 255;
  };
  return INT32_MAX / (largest(matmul.getLhs()) * largest(matmul.getRhs()));
}

bool mayOverflow(MatmulOp matmul) {
  if (!sumTypeOf(matmul).isInteger())
    return false;
  int64_t safe = safeDepthOf(matmul);
  return !provablyAtMost(sizesOf(matmul.getLhs()).back(), safe) &&
         !provablyAtMost(sizesOf(matmul.getRhs()).end()[-2], safe);
}

MatmulOp matmulOf(Value tile) {
  for (const Node &node : nodesOf(tile))
    if (auto matmul = node.tile.getDefiningOp<MatmulOp>())
      return matmul;
  return {};
}

Value originOf(Value value) {
  if (auto map = value.getDefiningOp<MapOp>())
    return originOf(map.getBody()->getTerminator()->getOperand(0));
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto map = dyn_cast<MapOp>(argument.getOwner()->getParentOp()))
      return originOf(map.getInputs()[argument.getArgNumber()]);
  return value;
}

Value unconverted(Value value, Type type) {
  value = originOf(value);
  auto apply = value.getDefiningOp<ApplyOp>();
  if (apply && apply.getFunction() == Function::Convert &&
      apply.getType() == type &&
      apply.getInputs().front().getType().isInteger() == type.isInteger())
    return unconverted(apply.getInputs().front(), type);
  return value;
}

MatmulOp addedProductOf(StatementOp statement) {
  MatmulOp matmul = statement.getMatmul();
  Access dest = Access::of(statement.getDest());
  Type type = dest.elementType();
  auto sum = unconverted(statement.getSource(), type).getDefiningOp<ApplyOp>();
  if (!matmul || type != sumTypeOf(matmul) || !sum || sum.getType() != type ||
      sum.getFunction() != Function::Add || mayOverflow(matmul))
    return {};
  for (unsigned side : {0, 1}) {
    Value old = unconverted(sum.getInputs()[side], type);
    if (unconverted(sum.getInputs()[1 - side], type) == matmul.getResult() &&
        isa<TileType>(old.getType()) && !isComputed(old) &&
        Access::of(old) == dest)
      return matmul;
  }
  return {};
}

bool clears(StatementOp statement) {
  Value value = unconverted(statement.getSource(),
                            statement.getDest().getType().getElementType());
  return matchPattern(value, m_PosZeroFloat()) || matchPattern(value, m_Zero());
}

void eraseWithTree(Operation *op) {
  llvm::SetVector<Operation *> computed;
  for (Value operand : op->getOperands())
    if (isComputed(operand))
      for (const Node &node : nodesOf(operand))
        if (isComputed(node.tile))
          computed.insert(node.tile.getDefiningOp());
  op->erase();
  for (Operation *input : llvm::reverse(computed))
    if (input->use_empty())
      input->erase();
}

} // namespace fractile
