//===- Siblings.cpp - Statements that share one loop nest -----------------===//

#include "compiler/cpu/passes/Siblings.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// More rows than this at once evict each other from a set of L1.
constexpr size_t kMostStreams = 8;
/// Longer formulas hide their own loads, and together would spill.
constexpr int64_t kMostCost = 64;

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
  while (op != nullptr && op != second &&
         (isa<AllocOp>(op) || isMemoryEffectFree(op)))
    op = op->getNextNode();
  return op == second;
}

/// Whether it is plain vector code along its last axis.
static bool runsAlongRows(StatementOp statement) {
  Access dest = Access::of(statement.getDest());
  if (!statement.isElementwise() || picks(statement.getSource()) ||
      dest.rank() == 0)
    return false;
  unsigned last = dest.rank() - 1;
  return !provablyAtMost(dest.sizes[last], 3) &&
         llvm::all_of(memoryOf(statement), [&](const Node &node) {
           Access access = Access::of(node.tile);
           return access.runAlong(last) == Access::kUnbroken ||
                  (access != dest && !access.rootAxisOf(last));
         });
}

namespace {
/// The memory of statements that go over it together.
class Streams {
public:
  /// Adds the statement, if it shares some and can keep in step with the rest.
  bool add(StatementOp statement) {
    Access dest = Access::of(statement.getDest());
    cost += costOfMaps(statement.getSource());
    if (!runsAlongRows(statement) || cost > kMostCost ||
        (!all.empty() && all.front().access.sizes != dest.sizes))
      return false;
    SmallVector<Stream, 4> own{{dest, true}};
    for (const Node &leaf : leavesOf(statement.getSource()))
      if (Access access = Access::of(leaf.tile); !access.isIota())
        own.push_back({access, false});
    bool shares = all.empty();
    for (const Stream &next : own)
      for (const Stream &known : all) {
        if (next.access == known.access)
          shares |= next.isRow();
        else if ((next.isWritten || known.isWritten) &&
                 rootOf(next.access.root) == rootOf(known.access.root) &&
                 !next.access.isDisjointFrom(known.access))
          return false;
      }
    for (const Stream &next : own) {
      auto *known = std::ranges::find(all, next.access, &Stream::access);
      if (known == all.end())
        all.push_back(next);
      else
        known->isWritten |= next.isWritten;
    }
    return shares &&
           std::cmp_less_equal(std::ranges::count_if(all, &Stream::isRow),
                               kMostStreams);
  }

private:
  struct Stream {
    Access access;
    bool isWritten;

    bool isRow() const {
      return access.rootAxisOf(access.rank() - 1).has_value();
    }
  };

  SmallVector<Stream, 4> all;
  int64_t cost = 0;
};
} // namespace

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
      return {llvm::to_vector(all.take_front(count)), axis, true};
  }
  Streams streams;
  size_t count = 0;
  while (count < all.size() &&
         (count == 0 || followsAtOnce(all[count - 1], all[count])) &&
         streams.add(all[count]))
    ++count;
  if (count < 2)
    return {{all.front()}};
  return {llvm::to_vector(all.take_front(count)), dest.rank() - 1};
}

} // namespace fractile
