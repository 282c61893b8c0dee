//===- Normalise.cpp - Puts a kernel's text in the usual form -------------===//
//
// Needs IR that the op verifiers accept, from any source. Guarantees that a
// function starts with one `tile.dim` for each `?` of its arguments, and that
// no index is a sum of very many terms. Proofs in the text are dropped, not
// trusted.
//
//   tile.loop parallel %i in %c4 {   ->   %n = tile.dim %x, 0
//     %n = tile.dim %x, 0                 tile.loop %i in %c4 {
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/IndexRanges.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_NORMALISE
#include "compiler/transforms/Passes.h.inc"

/// A longer sum is made an atom. Otherwise each of the n offsets into a
/// concatenation would have n terms.
constexpr size_t kMostTerms = 16;

static void gatherDims(func::FuncOp kernel) {
  SmallVector<DimOp> written = collect<DimOp>(kernel);
  DenseMap<std::pair<Value, uint64_t>, Value> dims;
  auto builder = OpBuilder::atBlockBegin(&kernel.front());
  for (Value argument : kernel.getArguments())
    if (isa<TileType>(argument.getType()))
      for (auto [axis, size] : llvm::enumerate(typeOf(argument).getShape()))
        if (ShapedType::isDynamic(size))
          dims[{argument, axis}] = DimOp::create(
              builder, kernel.getLoc(), builder.getIndexType(), argument, axis);
  for (DimOp dim : written)
    if (Value known = dims.lookup({dim.getBuffer(), dim.getAxis()})) {
      dim.replaceAllUsesWith(known);
      dim.erase();
    }
}

static void dropProofs(Operation *op) {
  op->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    reshape.removeAlongAttr();
    reshape.removeRepeatsAttr();
  }
  if (auto loop = dyn_cast<LoopOp>(op))
    loop.setParallel(false);
}

/// The users of a long sum of sizes take its maximum with 0 instead.
static void capSum(Value sum, IndexRanges &ranges) {
  LinearForm form = LinearForm::of(sum);
  if (form.terms().size() <= kMostTerms || !provablyAtMost(0, form) ||
      llvm::all_of(sum.getUsers(), llvm::IsaPred<arith::MaxSIOp>))
    return;
  ImplicitLocOpBuilder builder(sum.getLoc(),
                               sum.getDefiningOp()->getNextNode());
  auto cap = arith::MaxSIOp::create(builder, sum,
                                    arith::ConstantIndexOp::create(builder, 0));
  sum.replaceAllUsesExcept(cap, cap);
  ranges.add(cap);
}

/// It stops at an index that `tile-verify-kernel` will refuse.
static void capSums(func::FuncOp kernel) {
  IndexRanges ranges;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    IndexRanges::Facts facts = ranges.add(op);
    if (!facts.isInRange())
      return WalkResult::interrupt();
    if (isa<arith::AddIOp, arith::SubIOp>(op) &&
        op->getResult(0).getType().isIndex() &&
        std::cmp_greater_equal(facts.chain, kMostTerms))
      capSum(op->getResult(0), ranges);
    return WalkResult::advance();
  });
}

namespace {
struct Normalise : impl::NormaliseBase<Normalise> {
  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      if (!kernel.getBody().hasOneBlock())
        continue;
      gatherDims(kernel);
      kernel.front().walk(dropProofs);
      capSums(kernel);
    }
  }
};
} // namespace

} // namespace fractile
