//===- LowerToLLVM.cpp - Converts to the LLVM dialect ---------------------===//
//
// Needs the result of `lower-loops`. Guarantees the LLVM dialect alone.
//
//===----------------------------------------------------------------------===//

#include "compiler/emit/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Rewrite/PatternApplicator.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERTOLLVM
#include "compiler/emit/Passes.h.inc"

/// Runs after the loops and branches around the op have become blocks.
static LogicalResult lowerBail(BailOp bail, PatternRewriter &rewriter) {
  Location loc = bail.getLoc();
  Block *before = bail->getBlock();
  Block *after = rewriter.splitBlock(before, bail->getIterator());
  Block *exit =
      rewriter.createBlock(before->getParent(), before->getParent()->end());
  LLVM::ReturnOp::create(rewriter, loc, bail.getStatus());
  rewriter.setInsertionPointToEnd(before);
  Value ok = LLVM::ICmpOp::create(
      rewriter, loc, LLVM::ICmpPredicate::eq, bail.getStatus(),
      LLVM::ConstantOp::create(rewriter, loc, rewriter.getI32IntegerAttr(0)));
  LLVM::CondBrOp::create(rewriter, loc, ok, after, exit);
  rewriter.eraseOp(bail);
  return success();
}

/// Outer ops come first, and within a block the last: each split moves all that
/// follows it, so the other order would take quadratic time.
static void lowerToBlocks(Operation *root) {
  RewritePatternSet patterns(root->getContext());
  patterns.add(lowerBail);
  populateSCFToControlFlowConversionPatterns(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();

  SmallVector<Operation *> ops = collect<Operation *>(root);
  llvm::erase_if(ops, [](Operation *op) {
    return !isa<BailOp, scf::IfOp, scf::ForOp, scf::WhileOp,
                scf::IndexSwitchOp>(op);
  });
  PatternRewriter rewriter(root->getContext());
  for (Operation *op : llvm::reverse(ops))
    // What is left fails the conversion that follows.
    (void)applicator.matchAndRewrite(op, rewriter);
}

namespace {
struct LowerToLLVM : impl::LowerToLLVMBase<LowerToLLVM> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    lowerToBlocks(getOperation());

    LLVMTypeConverter converter(context);
    RewritePatternSet patterns(context);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    populateVectorToLLVMConversionPatterns(converter, patterns);
    LLVMConversionTarget target(*context);
    target.addLegalOp<ModuleOp>();
    ConversionConfig config;
    config.allowPatternRollback = false;
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns),
                                   config)))
      return signalPassFailure();
    reconcileUnrealizedCasts(
        collect<UnrealizedConversionCastOp>(getOperation()));
  }
};
} // namespace

} // namespace fractile
