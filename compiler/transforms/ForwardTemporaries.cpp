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

#include "compiler/analysis/Alignment.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/transforms/Forwarding.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FORWARDTEMPORARIES
#include "compiler/transforms/Passes.h.inc"

/// Whether `tile` is all of a buffer, or all of a reshape of it.
static bool isWholeInSomeShape(Value tile) {
  Value root = Access::of(tile).root;
  auto reshape = root.getDefiningOp<ReshapeOp>();
  return isWhole(tile) && (reshape ? isWholeInSomeShape(reshape.getSource())
                                   : root == rootOf(tile));
}

/// The one statement that reads what `producer` writes, if it reads it whole
/// and through maps alone.
static StatementOp findConsumer(StatementOp producer, AllocOp buffer) {
  StatementOp consumer;
  for (Value alias : aliasesOf(buffer))
    for (OpOperand &use : alias.getUses()) {
      if (isAlias(use.getOwner()) ||
          &use == &producer.getMove().getDestMutable())
        continue;
      StatementOp statement =
          dyn_cast<StatementOp>(use.getOwner()->getParentOp());
      if (!statement || (consumer && statement != consumer) ||
          !isWholeInSomeShape(alias) || isTableOf(alias, statement.getSource()))
        return {};
      consumer = statement;
    }
  bool follows = consumer && consumer->getBlock() == producer->getBlock() &&
                 producer->isBeforeInBlock(consumer);
  return follows && rootOf(consumer.getDest()) != buffer &&
                 consumer.isElementwise()
             ? consumer
             : nullptr;
}

/// The statement in another shape, if strides can describe each tile in that.
static StatementOp inShape(StatementBuilder &builder, StatementOp statement,
                           const Forms &sizes) {
  if (!llvm::all_of(memoryOf(statement), [&](const Node &node) {
        std::optional<Alignment> alignment =
            align(Access::of(node.tile), sizes);
        return alignment && !alignment->isBeyondNumPy;
      }))
    return {};
  return builder.rebuild(
      statement, {[&](Access &access, const Axes &) {
        if (isComputed(access.root))
          access.sizes = sizes;
        else
          access = reshapeInPlace(builder, access, sizes).value_or(access);
      }});
}

static void forward(StatementOp producer, bool explains) {
  auto buffer = Access::of(producer.getDest()).root.getDefiningOp<AllocOp>();
  Value source = producer.getSource();
  ComputedOpInterface core = producer.getCore();
  // A plain copy of another such buffer only stands between that and its
  // reader.
  bool passesOn =
      rootOf(source).getDefiningOp<AllocOp>() && isWholeInSomeShape(source);
  if (!buffer || buffer.getResultNumber() || buffer.getPlace() ||
      !isWhole(producer.getDest()) || !(isComputed(source) || passesOn) ||
      (core && !core.takesEpilogue()))
    return;
  Type type = buffer.getType().getElementType();
  StatementOp consumer = findConsumer(producer, buffer);
  if (!consumer || !canWait(producer, consumer) ||
      (type.isInteger() && typeOf(source).getElementType() != type))
    return;
  bool reshapes = isReshaped(buffer);
  if (reshapes && picks(consumer.getSource()))
    return;

  StatementBuilder builder(consumer);
  Value values = asStored(
      builder, builder.rebuild(source, {[](Access &, const Axes &) {}}), type);
  Forms sizes = sizesOf(buffer);
  // Another shape may cost the tiles their strides, which only a matmul repays.
  StatementOp joined =
      reshapes && !producer.getMatmul()
          ? inShape(builder, consumer, sizes)
          : reindex(builder, consumer, [&](IndexMap &map, const Axes &) {
              return !reshapes || map.reshape(sizes);
            });
  if (!joined) {
    if (isComputed(values))
      eraseWithTree(values.getDefiningOp());
    return;
  }
  for (Operation &reader : *joined.getBody())
    for (OpOperand &operand : reader.getOpOperands())
      if (rootOf(operand.get()) == buffer)
        operand.set(values);
  repair(joined);
  if (!joined.getMove().getVecTiles())
    joined.getMove().setVecTilesAttr(producer.getMove().getVecTilesAttr());
  if (MatmulOp matmul = joined.getMatmul(); matmul && explains)
    emitRemark(matmul.getLoc())
        << "the statement that reads the product becomes its epilogue";
  consumer.erase();
  producer.erase();
  eraseIfUnused(buffer);
}

namespace {
struct ForwardTemporaries : impl::ForwardTemporariesBase<ForwardTemporaries> {
  using Base::Base;

  void runOnOperation() override {
    // Backwards, so that a statement is replaced only after its turn.
    SmallVector<StatementOp> statements = collect<StatementOp>(getOperation());
    for (StatementOp statement : llvm::reverse(statements))
      forward(statement, explains);
  }
};
} // namespace

} // namespace fractile
