//===- VerifyKernel.cpp - Refuses what is not a kernel --------------------===//
//
// Needs IR that the op verifiers accept, from any source. Guarantees one
// function over tiles, only ops that later passes handle, and index arithmetic
// that cannot overflow, or is marked for a check. The function starts with one
// `tile.dim` for each `?` of its arguments. Proofs and plans in the text are
// dropped, not trusted.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_VERIFYKERNEL
#include "compiler/Passes.h.inc"

/// Limits that keep the analyses' recursion within a small stack.
constexpr int kMaxNesting = 32;
constexpr int kMaxChain = 200;

/// A longer sum is made an atom. Otherwise each of the n offsets into a
/// concatenation would have n terms.
constexpr size_t kMostTerms = 16;

/// Leaves room for the compiler's own sums of indices.
constexpr double kMaxIndex = 0x1p61;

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
  if (isa_and_present<cube::CubeDialect>(op->getDialect()))
    return !isa<cube::IssueOp>(op);
  if (isa<MatmulOp, MoveOp, MapOp, ReduceOp, ReshapeOp, UnfoldOp, AllocOp>(
          op) &&
      cube::isInPhase(op))
    return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case<LoopOp, MatmulOp, MapOp, ReduceOp, ReshapeOp, IotaOp, DimOp, LoadOp,
            ApplyOp, IndexOp, CheckOp, YieldOp, scf::YieldOp>(
          [](Operation *) { return true; })
      .Case([](MoveOp move) { return move.getUpcoming().empty(); })
      .Case([](UnfoldOp unfold) {
        return std::ssize(unfold.getSteps()) <= kMaxRank;
      })
      .Case([](ViewOp view) { return !view.getPadded(); })
      .Case([](AllocOp alloc) {
        return !alloc.getLayout() && !alloc.getResultNumber();
      })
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
    bool isIota = rootOf(touch.tile).getDefiningOp<IotaOp>();
    if (touch.writes && (isIota || isAlias(access.root.getDefiningOp())))
      return emitError(op->getLoc(),
                       "cannot write to a reshape, an unfold or an iota");
    if (cube::isInPhase(op) && goesThroughUnfold(touch.tile))
      return emitError(op->getLoc(), "an unfold is not in GM; use cube.unfold");
    if (isIota && cube::isInPhase(op) && !isa<LoadOp>(op))
      return emitError(op->getLoc(), "an iota is not in GM; use cube.iota");
  }
  if (auto move = dyn_cast<MoveOp>(op); move && writesThroughBroadcast(move))
    return emitError(op->getLoc(), "cannot write through a broadcast");
  return success();
}

namespace {

class KernelVerifier {
public:
  LogicalResult verify(Block &block, int nesting = 0) {
    for (Operation &op : block) {
      if (!isAllowed(&op))
        return op.emitOpError("cannot appear here in a kernel");
      op.setDiscardableAttrs(ArrayRef<NamedAttribute>());
      if (failed(measure(&op)))
        return failure();
      if (failed(verifyMemory(&op)))
        return failure();
      if (auto reshape = dyn_cast<ReshapeOp>(op)) {
        reshape.removeAlongAttr();
        reshape.removeRepeatsAttr();
      }
      if (auto view = dyn_cast<ViewOp>(op))
        for (unsigned axis : llvm::seq(view.getStaticOffsets().size()))
          if (failed(verifyStaticBounds(view, axis)))
            return failure();
      if (auto matmul = dyn_cast<MatmulOp>(op)) {
        matmul.removePlanAttr();
        matmul.removeCubePlanAttr();
        if (failed(matmul.verify()))
          return failure();
      }
      if (auto phase = dyn_cast<cube::PhaseOp>(op))
        facts[phase.getBody()->getArgument(0)] = facts.lookup(phase.getCores());
      if (auto loop = dyn_cast<LoopOp>(op)) {
        loop.setParallel(false);
        facts[loop.getIndex()] = facts.lookup(loop.getCount());
      }
      if (op.getNumRegions() > 0 && nesting == kMaxNesting)
        return emitError(op.getLoc(), "loops and conditions nest at most ")
               << kMaxNesting << " deep";
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          if (failed(verify(inner, nesting + 1)))
            return failure();
    }
    return success();
  }

private:
  struct Facts {
    /// The most that an index can be, in either direction.
    double magnitude = 0;
    /// The longest chain of sums, products or views behind the value. The
    /// analyses stop at any other op.
    int chain = 0;
    /// Whether it depends on a size or a number that the call supplies.
    bool varies = false;
  };

  static double magnitudeOf(Operation *op, ArrayRef<Facts> operands) {
    if (auto constant = dyn_cast<arith::ConstantIndexOp>(op))
      return std::abs(static_cast<double>(constant.value()));
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return operands[0].magnitude + operands[1].magnitude;
    if (isa<arith::MulIOp>(op))
      return operands[0].magnitude * operands[1].magnitude;
    if (isa<DimOp, IndexOp>(op))
      return kMaxRunTimeIndex;
    if (isa<arith::FloorDivSIOp, arith::DivUIOp>(op) &&
        op->getOperand(1).getDefiningOp<arith::ConstantOp>())
      return std::ceil(operands[0].magnitude /
                       std::max(operands[1].magnitude, 1.0));
    double most = 0;
    for (const Facts &operand : operands)
      most = std::max(most, operand.magnitude);
    return most;
  }

  LogicalResult measure(Operation *op) {
    if (op->getNumResults() == 0 ||
        isa<MapOp, MatmulOp, ReduceOp, LoadOp, ApplyOp>(op))
      return success();
    Value result = op->getResult(0);
    SmallVector<Facts> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value value) { return facts.lookup(value); });
    Facts own{result.getType().isIndex() ? magnitudeOf(op, operands) : 0, 0};
    own.varies = isa<DimOp, IndexOp>(op);
    bool isSum = isa<arith::AddIOp, arith::SubIOp>(op);
    bool isProduct = isa<arith::MulIOp>(op);
    for (const Facts &operand : operands) {
      if (isSum || isProduct || isAlias(op))
        own.chain = std::max(own.chain, operand.chain + 1);
      own.varies |= operand.varies;
    }
    if (own.varies && ((isProduct && own.magnitude > kMaxElements) ||
                       (isSum && own.magnitude > kMaxIndex))) {
      op->setDiscardableAttr(kMayOverflowAttr, UnitAttr::get(op->getContext()));
      own.magnitude = kMaxElements;
    }
    if (own.magnitude > kMaxIndex)
      return emitError(op->getLoc(), "this index may overflow; indices stay "
                                     "within 2^61");
    if (own.chain > kMaxChain)
      return emitError(op->getLoc(), "an index or view is built from at most ")
             << kMaxChain << " steps in a row";
    facts[result] = own;
    if (isSum && std::cmp_greater_equal(own.chain, kMostTerms))
      capSum(result);
    return success();
  }

  /// The users of a long sum of sizes take its maximum with 0 instead.
  static void capSum(Value sum) {
    LinearForm form = LinearForm::of(sum);
    if (form.terms().size() <= kMostTerms || !provablyAtMost(0, form) ||
        llvm::all_of(sum.getUsers(), llvm::IsaPred<arith::MaxSIOp>))
      return;
    ImplicitLocOpBuilder builder(sum.getLoc(),
                                 sum.getDefiningOp()->getNextNode());
    auto cap = arith::MaxSIOp::create(
        builder, sum, arith::ConstantIndexOp::create(builder, 0));
    sum.replaceAllUsesExcept(cap, cap);
  }

  DenseMap<Value, Facts> facts;
};

} // namespace

static void gatherDims(func::FuncOp kernel) {
  SmallVector<DimOp> written = collect<DimOp>(kernel);
  DenseMap<std::pair<Value, uint64_t>, Value> dims;
  auto builder = OpBuilder::atBlockBegin(&kernel.front());
  for (Value argument : kernel.getArguments())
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
  gatherDims(kernel);
  return KernelVerifier().verify(kernel.front());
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
