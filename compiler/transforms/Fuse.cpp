//===- Fuse.cpp - Forms statements ----------------------------------------===//
//
// Guarantees that each computed tile belongs to one move, directly after it
// (see analysis/Statement.h), and that no move writes what it has yet to read.
// A tile that cannot wait for its user, or has several, is stored in a local
// buffer.
//
//   %c = tile.matmul %a, %b          %c = tile.matmul %a, %b
//   tile.move %c to %a         ->    %t = tile.alloc
//                                    tile.move %c to %t
//                                    tile.move %t to %a
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/support/TileBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FUSE
#include "compiler/Passes.h.inc"

/// Keeps the recursion over a tree, and its code, small.
constexpr int kMaxDepth = 64;

namespace {

class Fuser {
public:
  /// Goes backwards, so that an op's user has its statement already.
  void fuse(Block &block) {
    SmallVector<Operation *> ops(llvm::make_pointer_range(block));
    for (Operation *op : llvm::reverse(ops)) {
      if (auto move = dyn_cast<MoveOp>(op))
        places[op] = {move};
      else if (op->getNumResults() == 1 && isComputed(op->getResult(0)))
        place(op);
    }
  }

private:
  struct Place {
    MoveOp statement;
    int depth = 0;
  };

  void place(Operation *op) {
    Value tile = op->getResult(0);
    if (!canJoinUser(op)) {
      TileBuilder builder(op);
      Value buffer =
          builder.alloc(sizesOf(tile), typeOf(tile).getElementType());
      tile.replaceAllUsesWith(buffer);
      builder.setInsertionPointAfter(op);
      auto move = MoveOp::create(builder, tile, buffer);
      places[move] = {move};
    }
    Operation *user = *tile.user_begin();
    Place above = places.lookup(user);
    places[op] = {above.statement, above.depth + 1};
    if (isa<MatmulOp>(op))
      hasMatmul.insert(above.statement);
    op->moveBefore(user);
  }

  bool canJoinUser(Operation *op) {
    if (!op->hasOneUse())
      return false;
    Operation *user = *op->user_begin();
    auto [statement, depth] = places.lookup(user);
    if (!statement || statement->getBlock() != op->getBlock() ||
        statement.getDest() == op->getResult(0) || depth == kMaxDepth ||
        (isa<MatmulOp>(op) && hasMatmul.contains(statement)))
      return false;
    for (const Touch &read : touchesOf(op))
      for (Operation *between = op->getNextNode(); between != statement;
           between = between->getNextNode())
        if (writesTo(between, rootOf(read.tile)))
          return false;
    return true;
  }

  DenseMap<Operation *, Place> places;
  DenseSet<Operation *> hasMatmul;
};

} // namespace

/// Reading just the element that is being written is no overlap.
static bool overwritesItsInput(MoveOp move) {
  Access dest = Access::of(move.getDest());
  return llvm::any_of(leavesOf(move.getSource()), [&](const Leaf &leaf) {
    Access read = Access::of(leaf.tile);
    return !read.isDisjointFrom(dest) &&
           (leaf.feedsMatmul() || read.coordinates != dest.coordinates);
  });
}

static void goThroughTemporary(MoveOp move) {
  Value dest = move.getDest();
  emitRemark(move.getLoc()) << "the write to " << describeRoot(dest)
                            << " overlaps what it reads, so it goes through a "
                               "temporary";
  TileBuilder builder(move);
  Value temporary = builder.alloc(sizesOf(dest), typeOf(dest).getElementType());
  builder.move(move.getSource(), temporary);
  move.getSourceMutable().set(temporary);
}

namespace {
struct Fuse : impl::FuseBase<Fuse> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) { Fuser().fuse(*block); });
    for (MoveOp move : collect<MoveOp>(getOperation()))
      if (overwritesItsInput(move))
        goThroughTemporary(move);
  }
};
} // namespace

} // namespace fractile
