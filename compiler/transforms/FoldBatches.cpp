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

#include "compiler/builders/IndexMap.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FOLDBATCHES
#include "compiler/transforms/Passes.h.inc"

/// Up to this many rows or columns, edges and passes over the shared operand
/// cost more than gathering the batch does.
constexpr int64_t kFew = 256;

/// A shared operand narrower than this is not worth that.
constexpr int64_t kWide = 32;

static int64_t countUnfolded(StatementOp statement) {
  return llvm::count_if(memoryOf(statement), [](const Node &node) {
    return goesThroughUnfold(node.tile);
  });
}

/// Gives the statement that is kept.
static StatementOp fold(StatementOp statement, unsigned batch, unsigned into) {
  ArrayRef<int64_t> shape = statement.getDest().getType().getShape();
  bool mayGather =
      shape[into] <= kFew && shape[2 * shape.size() - 3 - into] >= kWide;
  StatementBuilder builder(statement);
  StatementOp folded =
      reindex(builder, statement, [&](IndexMap &map, const Axes &axes) {
        if (axes[into] != kContracted)
          return map.join(builder, batch, into);
        bool isShared = isComputed(map.source.root) || map.isBroadcast(batch);
        map.axes[batch] = {{}, 1};
        return isShared;
      });
  if (!folded)
    return statement;
  if (!mayGather && countUnfolded(folded) > countUnfolded(statement)) {
    folded.erase();
    return statement;
  }
  emitRemark(folded.getMatmul().getLoc())
      << "a batch of " << shape[batch]
      << " shares one operand, so it is one product";
  statement.erase();
  return folded;
}

static void foldBatches(StatementOp statement) {
  TileType type = statement.getDest().getType();
  auto rank = static_cast<unsigned>(type.getRank());
  if (rank <= 2 || !type.hasStaticShape() || !statement.getMatmul())
    return;
  // Plain views from the start, so that what a fold adds can be counted.
  StatementBuilder builder(statement);
  StatementOp plain = reindex(builder, statement,
                              [](IndexMap &, const Axes &) { return true; });
  std::exchange(statement, plain).erase();
  for (unsigned batch = rank - 2; batch-- > 0;)
    for (unsigned into : {rank - 2, rank - 1})
      if (statement.getDest().getType().getDimSize(batch) > 1)
        statement = fold(statement, batch, into);
}

namespace {
struct FoldBatches : impl::FoldBatchesBase<FoldBatches> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), foldBatches);
  }
};
} // namespace

} // namespace fractile
