//===- TileFolders.cpp - Folders and canonical forms ----------------------===//

#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace fractile::tile;

static bool isWhole(ViewOp view) {
  TileType source = view.getSource().getType();
  return source.hasStaticShape() &&
         llvm::all_of(view.getMixedOffsets(), isZeroInteger) &&
         source.getRank() == view.getType().getRank() &&
         llvm::all_of(llvm::seq<unsigned>(source.getRank()), [&](unsigned i) {
           Walk walk = view.getWalk(i);
           return walk.step == 1 &&
                  view.getType().getDimSize(walk.axis) == source.getDimSize(i);
         });
}

/// A view of everything is its source, and so is a transpose transposed back.
OpFoldResult ViewOp::fold(FoldAdaptor) {
  if (!isWhole(*this))
    return {};
  if (!getMap() || getMap()->isIdentity())
    return getSource();
  auto inner = getSource().getDefiningOp<ViewOp>();
  if (inner && inner.getMap() && isWhole(inner) &&
      inner.getMap()->compose(*getMap()).isIdentity())
    return inner.getSource();
  return {};
}

/// Drops a loop that never runs, and unwraps one that runs once.
LogicalResult LoopOp::canonicalize(LoopOp loop, PatternRewriter &rewriter) {
  std::optional<int64_t> count = getConstantIntValue(loop.getCount());
  if (!count || *count > 1)
    return failure();
  if (*count == 1) {
    Value zero = arith::ConstantIndexOp::create(rewriter, loop.getLoc(), 0);
    rewriter.eraseOp(loop.getBody()->getTerminator());
    rewriter.inlineBlockBefore(loop.getBody(), loop, zero);
  }
  rewriter.eraseOp(loop);
  return success();
}

/// Drops a move of nothing, and a move of a tile onto itself.
LogicalResult MoveOp::canonicalize(MoveOp move, PatternRewriter &rewriter) {
  if (move.getSource() != move.getDest() &&
      !llvm::is_contained(move.getDest().getType().getShape(), 0))
    return failure();
  Operation *parent = move->getParentOp();
  rewriter.eraseOp(isa<StatementOp>(parent) ? parent : move.getOperation());
  return success();
}

/// Drops a check that always holds.
LogicalResult CheckOp::canonicalize(CheckOp check, PatternRewriter &rewriter) {
  if (!matchPattern(check.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(check);
  return success();
}
