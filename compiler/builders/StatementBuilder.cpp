//===- StatementBuilder.cpp - Builds and rewrites statements --------------===//

#include "compiler/builders/StatementBuilder.h"

#include "compiler/analysis/Ensure.h"

using namespace mlir;

namespace fractile {

using namespace tile;

StatementOp enclose(MoveOp move) {
  OpBuilder builder(move);
  auto statement = StatementOp::create(builder, move.getLoc(), /*adds=*/false);
  Block *body = builder.createBlock(&statement.getRegion());
  move->moveBefore(body, body->end());
  repair(statement);
  return statement;
}

void repair(StatementOp statement) {
  Block *body = statement.getBody();
  auto isInside = [&](Operation *op) { return op->getBlock() == body; };
  // Users come first, so each op goes in ahead of all that read it.
  SmallVector<Node, 4> nodes = nodesOf(statement.getSource());
  for (const Node &node : llvm::reverse(nodes)) {
    if (!isComputed(node.tile))
      continue;
    Operation *op = node.tile.getDefiningOp();
    if (isInside(op) || (!isa<StatementOp>(op->getParentOp()) &&
                         llvm::all_of(op->getUsers(), isInside))) {
      if (op != &body->front())
        op->moveBefore(&body->front());
      continue;
    }
    Operation *copy = OpBuilder::atBlockBegin(body).clone(*op);
    op->replaceUsesWithIf(
        copy, [&](OpOperand &use) { return isInside(use.getOwner()); });
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (!isa<MoveOp>(op) && op.use_empty())
      op.erase();
}

StatementOp StatementBuilder::assign(Value source, Value dest,
                                     StatementOp like) {
  ensure(!isa<StatementOp>(getInsertionBlock()->getParentOp()),
         "statements do not nest");
  return enclose(move(source, dest, like ? like.getMove() : nullptr));
}

StatementOp StatementBuilder::store(Value tile) {
  auto reader = cast<StatementOp>(tile.getParentBlock()->getParentOp());
  Value buffer = alloc(sizesOf(tile), typeOf(tile).getElementType());
  StatementOp stored = assign(tile, buffer);
  tile.replaceAllUsesWith(buffer);
  repair(reader);
  return stored;
}

Value StatementBuilder::copyOf(Value tile, StatementOp like) {
  Value buffer = alloc(sizesOf(tile), typeOf(tile).getElementType());
  assign(tile, buffer, like);
  return buffer;
}

void StatementBuilder::fillWithZero(const Access &dest) {
  Value target = view(dest);
  assign(zeros(dest.sizes, dest.elementType()), target);
}

StatementOp StatementBuilder::rebuild(StatementOp statement,
                                      const Reindexing &how) {
  Value dest = rebuild(statement.getDest(), how);
  StatementOp copy =
      assign(rebuild(statement.getSource(), how), dest, statement);
  copy.setAdds(statement.getAdds());
  return copy;
}

StatementOp StatementBuilder::transpose(StatementOp statement) {
  ensure(statement.getDest().getType().getRank() == 2,
         "only a matrix is transposed");
  auto swap = [](Access &access, const Axes &) { access.swapAxes(0, 1); };
  StatementOp turned = rebuild(statement, {.edit = swap, .transposes = true});
  setInsertionPoint(turned);
  statement.erase();
  return turned;
}

StatementOp StatementBuilder::slice(StatementOp statement, unsigned axis,
                                    const Span &span) {
  return rebuild(statement, {[&](Access &access, const Axes &axes) {
                   for (auto [own, along] : llvm::enumerate(axes))
                     if (along == static_cast<int>(axis))
                       access.slice(own, span.offset, span.size);
                 }});
}

} // namespace fractile
