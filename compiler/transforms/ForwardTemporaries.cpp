//===- ForwardTemporaries.cpp - Joins statements across a buffer ----------===//
//
// Needs statements. Where one statement fills a local buffer, and a later one
// of maps reads it whole, the two become one. If the reader sees a product in
// another shape, its other tiles are given the product's shape.
//
//   t = w @ cols
//   out = relu(reshape(t) + bias)   ->   out' = relu(w @ cols + bias')
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/support/IndexMap.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FORWARDTEMPORARIES
#include "compiler/Passes.h.inc"

/// Keeps the recursion over a tree, and its code, small.
constexpr size_t kMostNodes = 64;

static bool isWhole(Value tile) {
  Access access = Access::of(tile);
  return access == Access::of(access.root);
}

static MoveOp statementOf(Operation *op) {
  while (isa<MapOp>(op) && !op->use_empty())
    op = *op->user_begin();
  return dyn_cast<MoveOp>(op);
}

/// Whether `tile` is all of a buffer, or all of a reshape of it.
static bool isWholeInSomeShape(Value tile) {
  Value root = Access::of(tile).root;
  auto reshape = root.getDefiningOp<ReshapeOp>();
  return isWhole(tile) && (reshape ? isWholeInSomeShape(reshape.getSource())
                                   : root == rootOf(tile));
}

/// The one statement that reads what `producer` writes, if it reads it whole
/// and through maps alone.
static MoveOp findConsumer(MoveOp producer, AllocOp buffer) {
  MoveOp consumer;
  for (Value alias : aliasesOf(buffer))
    for (OpOperand &use : alias.getUses()) {
      if (isAlias(use.getOwner()) || &use == &producer.getDestMutable())
        continue;
      MoveOp statement = statementOf(use.getOwner());
      if (!statement || (consumer && statement != consumer) ||
          !isWholeInSomeShape(alias))
        return {};
      consumer = statement;
    }
  bool follows = consumer && consumer->getBlock() == producer->getBlock() &&
                 producer->isBeforeInBlock(consumer);
  return follows && rootOf(consumer.getDest()) != buffer &&
                 !matmulOf(consumer.getSource())
             ? consumer
             : nullptr;
}

static bool canWait(MoveOp producer, MoveOp consumer) {
  return nodesOf(producer.getSource()).size() +
                 nodesOf(consumer.getSource()).size() <=
             kMostNodes &&
         llvm::none_of(leavesOf(producer.getSource()), [&](const Node &leaf) {
           return rootOf(leaf.tile) == rootOf(consumer.getDest()) ||
                  isWrittenBetween(leaf.tile, producer, consumer);
         });
}

/// The values that storing `tile` as `type` would give.
static Value asStored(TileBuilder &builder, Value tile, Type type) {
  if (typeOf(tile).getElementType() == type &&
      (type.isInteger() || type.isF32() || !tile.getDefiningOp<MapOp>()))
    return tile;
  return builder.map(tile, sizesOf(tile), type, [&](ValueRange element) {
    return ApplyOp::create(builder, type, Function::Convert,
                           /*is_unsigned=*/false, element);
  });
}

static void forward(MoveOp producer) {
  auto buffer = Access::of(producer.getDest()).root.getDefiningOp<AllocOp>();
  Value source = producer.getSource();
  if (!buffer || buffer.getResultNumber() || !isWhole(producer.getDest()) ||
      !isComputed(source) || source.getDefiningOp<ReduceOp>())
    return;
  Type type = buffer.getType().getElementType();
  MoveOp consumer = findConsumer(producer, buffer);
  if (!consumer || !canWait(producer, consumer) ||
      (type.isInteger() && typeOf(source).getElementType() != type))
    return;
  // Another shape may cost the maps their strides, which a matmul repays.
  bool reshapes = isReshaped(buffer);
  if (reshapes && !matmulOf(source))
    return;

  TileBuilder builder(consumer);
  Value values = asStored(
      builder, builder.rebuild(source, {[](Access &, const Axes &) {}}), type);
  Forms sizes = sizesOf(buffer);
  MoveOp joined = reindex(builder, consumer, [&](IndexMap &map, const Axes &) {
    return !reshapes || map.reshape(sizes);
  });
  if (!joined) {
    eraseWithTree(values.getDefiningOp());
    return;
  }
  SmallVector<Operation *> readers{joined};
  for (const Node &node : nodesOf(joined.getSource()))
    if (isComputed(node.tile))
      readers.push_back(node.tile.getDefiningOp());
  for (Operation *reader : readers)
    for (OpOperand &operand : reader->getOpOperands())
      if (rootOf(operand.get()) == buffer)
        operand.set(values);
  if (!joined.getVecTiles())
    joined.setVecTilesAttr(producer.getVecTilesAttr());
  if (MatmulOp matmul = matmulOf(values))
    emitRemark(matmul.getLoc())
        << "the statement that reads the product becomes its epilogue";
  eraseWithTree(consumer);
  eraseWithTree(producer);
}

namespace {
struct ForwardTemporaries : impl::ForwardTemporariesBase<ForwardTemporaries> {
  void runOnOperation() override {
    // Backwards, so that a statement is replaced only after its turn.
    SmallVector<MoveOp> moves = collect<MoveOp>(getOperation());
    llvm::for_each(llvm::reverse(moves), forward);
  }
};
} // namespace

} // namespace fractile
