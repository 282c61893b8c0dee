//===- LowerLoops.cpp - Gives loops the shape of machine code -------------===//
//
// Guarantees that each counted loop tests at the bottom, and that an innermost
// one steps its pointers instead of multiplying its index. LLVM's rotation and
// strength reduction would do the same, in a quarter of the whole compile time.
//
//   tile.loop %i in %n {            scf.if %n > 0 {
//     load %base + 256 * %i   ->      do { load %p; %p += 256 }
//   }                                 while (++%i < %n)
//                                   }
//
//===----------------------------------------------------------------------===//

#include "compiler/emit/Passes.h"
#include "compiler/vector/Loops.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERLOOPS
#include "compiler/emit/Passes.h.inc"

namespace {
/// An address that moves by `bytes` in each iteration.
struct Stride {
  LLVM::GEPOp address;
  int64_t bytes;
};
} // namespace

static SmallVector<Stride> findStrides(Region &body) {
  // An addressing mode scales by up to this for free.
  constexpr int64_t freeScale = 8;
  // Each pointer needs a register.
  constexpr size_t mostPointers = 4;
  SmallVector<Stride> strides;
  if (!collect<scf::WhileOp>(body.getParentOp()).empty())
    return strides;
  for (auto address : body.getOps<LLVM::GEPOp>()) {
    if (address.getDynamicIndices().size() != 1 ||
        !address.getElemType().isInteger(8) ||
        body.isAncestor(address.getBase().getParentRegion()))
      continue;
    APInt bytes;
    if (matchPattern(address.getDynamicIndices().front(),
                     m_Op<arith::IndexCastOp>(m_Op<arith::MulIOp>(
                         matchers::m_Val(body.getArgument(0)),
                         m_ConstantInt(&bytes)))) &&
        bytes.ugt(freeScale))
      strides.push_back({address, bytes.getSExtValue()});
  }
  if (strides.size() > mostPointers)
    strides.clear();
  return strides;
}

/// Replaces a counted loop by one that tests at the bottom, as machine code
/// does. Its body takes the index and then the values carried, which start as
/// `initial`.
static void lowerLoop(Operation *loop, Value count, ValueRange initial) {
  ImplicitLocOpBuilder builder(loop->getLoc(), loop);
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  scf::IfOp guard;
  if (!loop->hasAttr(kRunsOnceAttr) && getConstantIntValue(count) < 1) {
    guard = scf::IfOp::create(
        builder, initial.getTypes(),
        arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt, count, zero),
        /*addThenBlock=*/true, /*addElseBlock=*/true);
    builder.setInsertionPointToEnd(guard.elseBlock());
    scf::YieldOp::create(builder, initial);
    builder.setInsertionPointToEnd(guard.thenBlock());
  }

  SmallVector<Value> state{zero};
  llvm::append_range(state, initial);
  SmallVector<Stride> strides = findStrides(loop->getRegion(0));
  for (Stride stride : strides)
    state.push_back(stride.address.getBase());
  auto repeat =
      scf::WhileOp::create(builder, ValueRange(state).getTypes(), state);
  ValueRange results = repeat.getResults().slice(1, initial.size());
  if (guard) {
    scf::YieldOp::create(builder, results);
    results = guard.getResults();
  }

  repeat.getBefore().takeBody(loop->getRegion(0));
  Operation *yield = repeat.getBeforeBody()->getTerminator();
  builder.setInsertionPoint(yield);
  state = {arith::AddIOp::create(builder, repeat.getBeforeArguments().front(),
                                 one, arith::IntegerOverflowFlags::nsw)};
  llvm::append_range(state, yield->getOperands());
  for (auto [address, bytes] : strides) {
    Value pointer = repeat.getBeforeBody()->addArgument(address.getType(),
                                                        address.getLoc());
    state.push_back(LLVM::GEPOp::create(
        builder, pointer.getType(), builder.getI8Type(), pointer,
        ValueRange{arith::ConstantIntOp::create(builder, bytes, 64)}));
    address.replaceAllUsesWith(pointer);
    address.erase();
  }
  scf::ConditionOp::create(builder,
                           arith::CmpIOp::create(builder,
                                                 arith::CmpIPredicate::slt,
                                                 state.front(), count),
                           state);
  yield->erase();
  Block *again =
      builder.createBlock(&repeat.getAfter(), {}, repeat.getResultTypes(),
                          SmallVector<Location>(state.size(), loop->getLoc()));
  scf::YieldOp::create(builder, again->getArguments());
  loop->replaceAllUsesWith(results);
  loop->erase();
}

namespace {
struct LowerLoops : impl::LowerLoopsBase<LowerLoops> {
  void runOnOperation() override {
    for (LoopOp loop : collect<LoopOp>(getOperation()))
      lowerLoop(loop, loop.getCount(), {});
    for (scf::ForOp loop : collect<scf::ForOp>(getOperation()))
      if (isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()))
        lowerLoop(loop, loop.getUpperBound(), loop.getInitArgs());
  }
};
} // namespace

} // namespace fractile
