//===- SpareSubnormals.cpp - Finds where exp may flush --------------------===//
//
// Subnormal results cost `exp` a few instructions. This pass marks those that
// can do without: whose result is only added to a number that absorbs them, as
// in a sigmoid.
//
//   %e = tile.apply exp %x         ->   %e = tile.apply exp %x {flushes}
//   %d = tile.apply add %one, %e
//
//===----------------------------------------------------------------------===//

#include "compiler/cpu/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SPARESUBNORMALS
#include "compiler/cpu/Passes.h.inc"

/// Adding anything that is flushed leaves a number of this size as it is.
constexpr double kAbsorbs = 0x1p-90;

static bool absorbs(Value scalar) {
  FloatAttr number;
  return matchPattern(scalar, m_Constant(&number)) &&
         std::abs(number.getValueAsDouble()) >= kAbsorbs;
}

static bool isOnlyAbsorbed(Value scalar) {
  return llvm::all_of(scalar.getUsers(), [](Operation *user) {
    auto add = dyn_cast<ApplyOp>(user);
    return add && add.getFunction() == Function::Add &&
           llvm::any_of(add.getInputs(), absorbs);
  });
}

/// Whether `exp` is the element of a map, which other maps only absorb.
static bool isUnseen(ApplyOp exp) {
  auto map = dyn_cast<MapOp>(exp->getParentOp());
  return map && exp->hasOneUse() && isa<YieldOp>(*exp->user_begin()) &&
         llvm::all_of(map->getUses(), [](OpOperand &use) {
           auto user = dyn_cast<MapOp>(use.getOwner());
           return user && isOnlyAbsorbed(user.getBody()->getArgument(
                              use.getOperandNumber()));
         });
}

namespace {
struct SpareSubnormals : impl::SpareSubnormalsBase<SpareSubnormals> {
  void runOnOperation() override {
    getOperation().walk([](ApplyOp apply) {
      if (apply.getFunction() == Function::Exp && isUnseen(apply))
        apply.setFlushes(true);
    });
  }
};
} // namespace

} // namespace fractile
