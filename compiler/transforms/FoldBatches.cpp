//===- FoldBatches.cpp - Makes one product of a batch ---------------------===//
//
// Needs statements. Where one operand is the same throughout a batch of static
// size, the batch becomes more rows or columns of the other. That is done if it
// keeps the strides, or if each product has too few to be efficient.
//
//   out[8, 512, 49] = w[512, 64] @ x[8, 64, 49]
//   ->   out'[1, 512, 392] = w[512, 64] @ x'[1, 64, 392]
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/support/IndexMap.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FOLDBATCHES
#include "compiler/Passes.h.inc"

/// Up to this many rows or columns, edges and passes over the shared operand
/// cost more than gathering the batch does.
constexpr int64_t kFew = 256;

/// A shared operand narrower than this is not worth that.
constexpr int64_t kWide = 32;

static int64_t countUnfolded(MoveOp move) {
  return llvm::count_if(memoryOf(move), [](const Node &node) {
    return goesThroughUnfold(node.tile);
  });
}

/// Gives the statement that is kept.
static MoveOp fold(MoveOp move, unsigned batch, unsigned into) {
  ArrayRef<int64_t> shape = move.getDest().getType().getShape();
  bool mayGather =
      shape[into] <= kFew && shape[2 * shape.size() - 3 - into] >= kWide;
  TileBuilder builder(move);
  MoveOp folded = reindex(builder, move, [&](IndexMap &map, const Axes &axes) {
    if (axes[into] != kContracted)
      return map.join(builder, batch, into);
    bool isShared = isComputed(map.source.root) || map.isBroadcast(batch);
    map.axes[batch] = {{}, 1};
    return isShared;
  });
  if (!folded)
    return move;
  if (!mayGather && countUnfolded(folded) > countUnfolded(move)) {
    eraseWithTree(folded);
    return move;
  }
  emitRemark(matmulOf(folded.getSource()).getLoc())
      << "a batch of " << shape[batch]
      << " shares one operand, so it is one product";
  eraseWithTree(move);
  return folded;
}

static void foldBatches(MoveOp move) {
  TileType type = move.getDest().getType();
  auto rank = static_cast<unsigned>(type.getRank());
  if (rank <= 2 || !type.hasStaticShape() || !matmulOf(move.getSource()))
    return;
  // Plain views from the start, so that what a fold adds can be counted.
  TileBuilder builder(move);
  MoveOp plain =
      reindex(builder, move, [](IndexMap &, const Axes &) { return true; });
  eraseWithTree(std::exchange(move, plain));
  for (unsigned batch = rank - 2; batch-- > 0;)
    for (unsigned into : {rank - 2, rank - 1})
      if (move.getDest().getType().getDimSize(batch) > 1)
        move = fold(move, batch, into);
}

namespace {
struct FoldBatches : impl::FoldBatchesBase<FoldBatches> {
  void runOnOperation() override {
    llvm::for_each(collect<MoveOp>(getOperation()), foldBatches);
  }
};
} // namespace

} // namespace fractile
