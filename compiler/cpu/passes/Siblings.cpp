//===- Siblings.cpp - Statements that write alternate elements ------------===//

#include "compiler/cpu/passes/Siblings.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// How many elements past `first` the same element of `other` lies, if that is
/// a constant.
static std::optional<int64_t> distanceBetween(const Access &first,
                                              const Access &other) {
  if (first.root != other.root || first.sizes != other.sizes)
    return std::nullopt;
  int64_t distance = 0;
  for (auto [own, theirs, layout] :
       llvm::zip_equal(first.coordinates, other.coordinates,
                       layoutOf(first.root).getAxes())) {
    std::optional<int64_t> steps = (theirs.offset - own.offset).asConstant();
    if (own.walk != theirs.walk || !steps || layout.isBlocked() ||
        (steps != 0 && ShapedType::isDynamic(layout.stride)))
      return std::nullopt;
    distance += *steps * (steps == 0 ? 0 : layout.stride);
  }
  return distance;
}

/// It reads nothing that a sibling writes, and any number of lanes.
static bool canJoin(StatementOp statement, unsigned axis) {
  Access dest = Access::of(statement.getDest());
  return statement.isElementwise() &&
         llvm::all_of(leavesOf(statement.getSource()), [&](const Node &leaf) {
           Access access = Access::of(leaf.tile);
           return !access.layoutAlong(axis).isBlocked() &&
                  (rootOf(leaf.tile) != rootOf(dest.root) || access == dest);
         });
}

static bool followsAtOnce(Operation *first, Operation *second) {
  Operation *op = first->getNextNode();
  while (op != nullptr && op != second && isMemoryEffectFree(op))
    op = op->getNextNode();
  return op == second;
}

Siblings Siblings::startOf(ArrayRef<StatementOp> all) {
  Access dest = Access::of(StatementOp(all.front()).getDest());
  for (unsigned axis : llvm::seq(dest.rank())) {
    int64_t count = dest.strideAlong(axis).value_or(0);
    if (count < 2 || count > std::min(kMostShuffledStride, std::ssize(all)) ||
        provablyAtMost(dest.sizes[axis], 3))
      continue;
    if (llvm::all_of(llvm::seq(count), [&](int64_t number) {
          StatementOp own = all[number];
          return (number == 0 || followsAtOnce(all[number - 1], own)) &&
                 distanceBetween(dest, Access::of(own.getDest())) == number &&
                 canJoin(own, axis);
        }))
      return {llvm::to_vector(all.take_front(count)), axis};
  }
  return {{all.front()}};
}

} // namespace fractile
