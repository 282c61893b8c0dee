//===- Simplify.cpp - Folds, hoists and deduplicates ----------------------===//
//
// Guarantees that no op is dead, and that an index or view is defined once,
// outside the loops that it does not depend on. The analyses rely on that to
// tell what is invariant.
//
// The upstream canonicalizer would do, but it spends milliseconds collecting
// the patterns of every loaded dialect.
//
//===----------------------------------------------------------------------===//

#include "compiler/transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SIMPLIFY
#include "compiler/transforms/Passes.h.inc"

static void hoistInvariants(LoopOp loop) {
  moveLoopInvariantCode(
      {&loop.getRegion()},
      [](Value value, Region *body) {
        return !body->isAncestor(value.getParentRegion());
      },
      [](Operation *op, Region *) { return isPure(op); },
      [&](Operation *op, Region *) { op->moveBefore(loop); });
}

namespace {
struct Simplify : impl::SimplifyBase<Simplify> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    RewritePatternSet patterns(context);
    LoopOp::getCanonicalizationPatterns(patterns, context);
    MoveOp::getCanonicalizationPatterns(patterns, context);
    CheckOp::getCanonicalizationPatterns(patterns, context);
    // Stopping short of the fixed point leaves correct IR.
    (void)applyPatternsGreedily(
        getOperation(), std::move(patterns),
        GreedyRewriteConfig()
            .setUseTopDownTraversal()
            .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));

    llvm::for_each(collect<LoopOp>(getOperation()), hoistInvariants);
    IRRewriter rewriter(context);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, getOperation());
  }
};
} // namespace

} // namespace fractile
