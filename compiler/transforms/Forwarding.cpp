//===- Forwarding.cpp - Computing a stored tile where it is read ----------===//

#include "compiler/transforms/Forwarding.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// Keeps the recursion over a tree, and its code, small.
constexpr size_t kMostNodes = 64;

bool canWait(StatementOp producer, StatementOp consumer) {
  return nodesOf(producer.getSource()).size() +
                 nodesOf(consumer.getSource()).size() <=
             kMostNodes &&
         llvm::none_of(leavesOf(producer.getSource()), [&](const Node &leaf) {
           return rootOf(leaf.tile) == rootOf(consumer.getDest()) ||
                  isWrittenBetween(leaf.tile, producer, consumer);
         });
}

Value asStored(StatementBuilder &builder, Value tile, Type type) {
  if (typeOf(tile).getElementType() == type &&
      (!isNarrowFloat(type) || !tile.getDefiningOp<MapOp>()))
    return tile;
  return builder.map(tile, sizesOf(tile), type, [&](ValueRange element) {
    return ApplyOp::create(builder, type, Function::Convert,
                           /*is_unsigned=*/false, element);
  });
}

} // namespace fractile
