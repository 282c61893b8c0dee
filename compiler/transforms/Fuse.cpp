//===- Fuse.cpp - Forms statements ----------------------------------------===//
//
// Guarantees that each move and each computed tile is in a `tile.statement`,
// and that no move writes what it has yet to read. A tile that cannot wait for
// its user, or has users in several statements, is stored in a local buffer.
//
//   %c = tile.matmul %a, %b        %t = tile.alloc
//   tile.move %c to %a       ->    tile.statement { %c = tile.matmul %a, %b
//                                                   tile.move %c to %t }
//                                  tile.statement { tile.move %t to %a }
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/StatementBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FUSE
#include "compiler/transforms/Passes.h.inc"

/// Keeps the recursion over a tree, and its code, small.
constexpr int kMaxDepth = 64;

namespace {

class Fuser {
public:
  explicit Fuser(const DenseSet<Value> &written) : written(written) {}

  /// Goes backwards, so that an op's users have their statements already.
  void fuse(Block &block) {
    SmallVector<Operation *> ops(llvm::make_pointer_range(block));
    for (Operation *op : llvm::reverse(ops)) {
      if (auto move = dyn_cast<MoveOp>(op))
        open(move);
      else if (auto computed = dyn_cast<ComputedOpInterface>(op))
        place(computed);
    }
  }

private:
  struct Place {
    MoveOp statement;
    /// The operand of the statement's core that it is part of, if any.
    OpOperand *side = nullptr;
    int depth = 0;
  };

  struct Statement {
    Operation *first;
    bool contracts = false;
  };

  void open(MoveOp move) {
    places[move] = {move};
    statements[move] = {move};
  }

  void place(ComputedOpInterface op) {
    std::optional<Place> found = findPlace(op);
    if (!found)
      open(TileBuilder(op).store(op->getResult(0)));
    Place own = found.value_or(placeBelow(*op->use_begin()));
    places[op] = own;
    Statement &statement = statements[own.statement];
    statement.contracts |= !op.isElementwise();
    op->moveBefore(std::exchange(statement.first, op));
    if (!own.statement.getVecTiles())
      own.statement.setVecTilesAttr(op->getAttrOfType<DenseI64ArrayAttr>(
          own.statement.getVecTilesAttrName()));
  }

  Place placeBelow(OpOperand &use) {
    Place place = places.lookup(use.getOwner());
    if (auto user = dyn_cast<ComputedOpInterface>(use.getOwner());
        user && !user.isElementwise())
      place.side = &use;
    ++place.depth;
    return place;
  }

  /// The one place from which all its users read `op`, if it can wait for them.
  std::optional<Place> findPlace(ComputedOpInterface op) {
    Value tile = op->getResult(0);
    if (op->use_empty() || written.contains(tile))
      return std::nullopt;
    Place place = placeBelow(*op->use_begin());
    for (OpOperand &use : op->getUses()) {
      Place other = placeBelow(use);
      // A table is picked from in memory.
      auto map = dyn_cast<MapOp>(use.getOwner());
      if (other.statement != place.statement || other.side != place.side ||
          (map && isTableOf(tile, map)))
        return std::nullopt;
      place.depth = std::max(place.depth, other.depth);
    }
    MoveOp statement = place.statement;
    if (!statement || statement->getBlock() != op->getBlock() ||
        place.depth > kMaxDepth ||
        (!op.isElementwise() && statements[statement].contracts))
      return std::nullopt;
    if (!op.takesEpilogue() &&
        (statement.getSource() != tile ||
         statement.getDest().getType().getElementType() !=
             typeOf(tile).getElementType()))
      return std::nullopt;
    for (const Touch &read : touchesOf(op))
      if (written.contains(rootOf(read.tile)) &&
          isWrittenBetween(read.tile, op, statement))
        return std::nullopt;
    return place;
  }

  const DenseSet<Value> &written;
  DenseMap<Operation *, Place> places;
  DenseMap<Operation *, Statement> statements;
};

} // namespace

/// Reading just the element that is being written is no overlap.
static bool overwritesItsInput(MoveOp move) {
  Access dest = Access::of(move.getDest());
  return llvm::any_of(leavesOf(move.getSource()), [&](const Node &leaf) {
    Access read = Access::of(leaf.tile);
    return !read.isDisjointFrom(dest) &&
           (leaf.isContracted() || read.root != dest.root ||
            read.coordinates != dest.coordinates);
  });
}

static void goThroughTemporary(MoveOp move) {
  Value dest = move.getDest();
  emitRemark(move.getLoc()) << "the write to " << describeRoot(dest)
                            << " overlaps what it reads, so it goes through a "
                               "temporary";
  TileBuilder builder(move);
  Value temporary = builder.alloc(sizesOf(dest), typeOf(dest).getElementType());
  builder.move(move.getSource(), temporary, move);
  move.getSourceMutable().set(temporary);
}

static void explain(MoveOp move) {
  SmallVector<Node, 4> maps = nodesOf(move.getSource());
  llvm::erase_if(maps, [](const Node &node) {
    auto map = node.tile.getDefiningOp<MapOp>();
    return !map || costOf(map) == 0;
  });
  int64_t before = llvm::count_if(maps, std::mem_fn(&Node::isContracted));
  int64_t after = std::ssize(maps) - before;
  auto say = [&](Location loc, int64_t count, StringRef where) {
    if (count > 0)
      emitRemark(loc) << count
                      << (count > 1 ? " elementwise ops are"
                                    : " elementwise op is")
                      << " fused into " << where;
  };
  if (MatmulOp matmul = matmulOf(move.getSource())) {
    say(matmul.getLoc(), before, "the matmul's operands");
    say(matmul.getLoc(), after, "the matmul's epilogue");
  } else {
    say(move.getSource().getLoc(), before, "the reduction");
    say(move.getLoc(), after > 1 ? after : 0, "one loop");
  }
}

namespace {
struct Fuse : impl::FuseBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    DenseSet<Value> written = rootsWrittenBy(getOperation());
    getOperation().walk([&](Block *block) { Fuser(written).fuse(*block); });
    for (MoveOp move : collect<MoveOp>(getOperation())) {
      if (explains)
        explain(move);
      if (overwritesItsInput(move))
        goThroughTemporary(move);
    }
    for (MoveOp move : collect<MoveOp>(getOperation()))
      if (!isa<StatementOp>(move->getParentOp()))
        enclose(move);
  }
};
} // namespace

} // namespace fractile
