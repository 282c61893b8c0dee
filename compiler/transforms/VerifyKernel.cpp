//===- VerifyKernel.cpp - Refuses what is not a kernel --------------------===//
//
// Needs the result of `tile-normalise`, and changes nothing. Guarantees one
// function over tiles, only ops that later passes handle, and index arithmetic
// that cannot overflow unless `tile-insert-checks` will check it.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/IndexRanges.h"
#include "compiler/transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_VERIFYKERNEL
#include "compiler/transforms/Passes.h.inc"

/// Keeps the analyses' recursion within a small stack.
constexpr int kMaxNesting = 32;

static bool isIndexOrBool(Type type) {
  return type.isIndex() || type.isSignlessInteger(1);
}

static bool isIndexArithmetic(Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), isIndexOrBool) ||
      !llvm::all_of(op->getResultTypes(), isIndexOrBool))
    return false;
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return !op->getResult(0).getType().isIndex();
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::FloorDivSIOp,
          arith::DivUIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return op->getResult(0).getType().isIndex();
  return isa<arith::CmpIOp, arith::SelectOp>(op);
}

static bool isScalar(Type type) {
  return type.isIndex() ||
         (type.isSignlessIntOrFloat() && TileType::isValidElementType(type));
}

static bool isAllowed(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return isScalar(op->getResult(0).getType());
  bool isScalarOp =
      isa<ApplyOp>(op) || (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
                           isScalar(op->getResult(0).getType()));
  if (isa<MapOp>(op->getParentOp()))
    return (isScalarOp || isa<YieldOp>(op)) &&
           llvm::all_of(op->getOperands(), [&](Value operand) {
             return operand.getParentBlock() == op->getBlock() ||
                    operand.getDefiningOp<arith::ConstantOp>();
           });
  return TypeSwitch<Operation *, bool>(op)
      .Case<KernelOpInterface, scf::YieldOp>([](Operation *) { return true; })
      .Case([](scf::IfOp branch) { return branch.getNumResults() == 0; })
      .Case([](func::ReturnOp ret) {
        return llvm::all_of(ret.getOperandTypes(), llvm::IsaPred<TileType>);
      })
      .Default(isIndexArithmetic);
}

/// Checks one axis of a view, where all that decides it is static. The op's own
/// verifier cannot: folding makes such views behind checks that never pass.
static LogicalResult verifyStaticBounds(ViewOp view, unsigned axis) {
  Walk walk = view.getWalk(axis);
  int64_t first = view.getStaticOffsets()[axis];
  int64_t size = walk.moves() ? view.getStaticSizes()[walk.axis] : 1;
  int64_t limit = view.getSource().getType().getDimSize(axis);
  if (size == 0 ||
      llvm::any_of(std::array{first, size, limit}, ShapedType::isDynamic))
    return success();
  int64_t last = 0;
  if (llvm::MulOverflow(size - 1, walk.step, last) ||
      llvm::AddOverflow(first, last, last) || std::min(first, last) < 0 ||
      std::max(first, last) >= limit)
    return view.emitOpError("reaches outside axis ")
           << axis << " of its source, which has size " << limit;
  return success();
}

static bool writesThroughBroadcast(MoveOp move) {
  Access dest = Access::of(move.getDest());
  return llvm::any_of(llvm::seq(dest.rank()), [&](unsigned axis) {
    return !dest.rootAxisOf(axis) && !provablyAtMost(dest.sizes[axis], 1);
  });
}

static LogicalResult verifyMemory(Operation *op) {
  if (op->getNumRegions() > 0)
    return success();
  for (const Touch &touch : touchesOf(op)) {
    Access access = Access::of(touch.tile);
    bool isFixed =
        isa_and_present<IotaOp, DataOp>(rootOf(touch.tile).getDefiningOp());
    if (touch.writes && (isFixed || isAlias(access.root.getDefiningOp())))
      return emitError(
          op->getLoc(),
          "cannot write to a reshape, an unfold or an iota, nor to data");
  }
  if (auto move = dyn_cast<MoveOp>(op); move && writesThroughBroadcast(move))
    return emitError(op->getLoc(), "cannot write through a broadcast");
  return success();
}

static LogicalResult verifyOp(Operation *op, IndexRanges &ranges) {
  if (!isAllowed(op))
    return refuseInKernel(op);
  if (auto ours = dyn_cast<KernelOpInterface>(op);
      ours && failed(ours.verifyInKernel()))
    return failure();
  IndexRanges::Facts facts = ranges.add(op);
  if (facts.magnitude > IndexRanges::kMaxIndex)
    return emitError(op->getLoc(),
                     "this index may overflow; indices stay within 2^61");
  if (facts.chain > IndexRanges::kMaxChain)
    return emitError(op->getLoc(), "an index or view is built from at most ")
           << IndexRanges::kMaxChain << " steps in a row";
  if (auto view = dyn_cast<ViewOp>(op))
    for (unsigned axis : llvm::seq(view.getStaticOffsets().size()))
      if (failed(verifyStaticBounds(view, axis)))
        return failure();
  return verifyMemory(op);
}

static LogicalResult verifyBlock(Block &block, IndexRanges &ranges,
                                 int nesting) {
  for (Operation &op : block) {
    if (failed(verifyOp(&op, ranges)))
      return failure();
    if (op.getNumRegions() > 0 && nesting == kMaxNesting)
      return emitError(op.getLoc(), "loops and conditions nest at most ")
             << kMaxNesting << " deep";
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        if (failed(verifyBlock(inner, ranges, nesting + 1)))
          return failure();
  }
  return success();
}

static bool hasOneDimForEachSize(func::FuncOp kernel) {
  size_t sizes = 0;
  for (Value argument : kernel.getArguments())
    sizes += typeOf(argument).getNumDynamicDims();
  DenseSet<std::pair<Value, uint64_t>> found;
  for (DimOp dim : kernel.getOps<DimOp>())
    if (!found.insert({dim.getBuffer(), dim.getAxis()}).second)
      return false;
  return found.size() == sizes;
}

static LogicalResult verifyKernel(ModuleOp module) {
  Block *body = module.getBody();
  auto kernel = llvm::hasSingleElement(*body)
                    ? dyn_cast<func::FuncOp>(body->front())
                    : nullptr;
  if (!kernel || !kernel.getBody().hasOneBlock())
    return emitError(module.getLoc(), "a kernel is one func.func of one block");
  for (Type type : kernel.getArgumentTypes())
    if (!isa<TileType>(type))
      return emitError(kernel.getLoc(), "a kernel's arguments are tiles, not ")
             << type;
  if (!hasOneDimForEachSize(kernel))
    return emitError(
        kernel.getLoc(),
        "each '?' of an argument needs one tile.dim; run tile-normalise first");
  IndexRanges ranges;
  return verifyBlock(kernel.front(), ranges, 0);
}

namespace {
struct VerifyKernel : impl::VerifyKernelBase<VerifyKernel> {
  void runOnOperation() override {
    if (failed(verifyKernel(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace fractile
