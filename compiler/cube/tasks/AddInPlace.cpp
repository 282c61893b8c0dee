//===- AddInPlace.cpp - Lets the cube cores add a product to a tile -------===//
//
// Needs statements. Such sums can then stay in L0C, or else fixpipe adds to
// them.
//
//   acc = acc + a @ b   ->   tile.statement adds { acc = a @ b }
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/StatementBuilder.h"
#include "compiler/cube/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ADDINPLACE
#include "compiler/cube/Passes.h.inc"

/// Sums that the vector cores also change in each iteration are best left to
/// them.
static bool isSharedWithVectors(StatementOp statement) {
  Value root = rootOf(statement.getDest());
  auto loop = statement->getParentOfType<LoopOp>();
  return loop && !isDefinedIn(root, loop) &&
         llvm::any_of(usersOf(root), [&](Operation *user) {
           auto other = dyn_cast<StatementOp>(user->getParentOp());
           return loop->isAncestor(user) && other && !other.getAdds() &&
                  !addedProductOf(other);
         });
}

static void addInPlace(StatementOp statement) {
  MatmulOp matmul = addedProductOf(statement);
  if (!matmul || readsUnfolded(statement.getSource()) ||
      isSharedWithVectors(statement))
    return;
  Value product = matmul;
  product.setType(matmul.getType().clone(sumTypeOf(matmul)));
  statement.getMove().getSourceMutable().set(product);
  statement.setAdds(true);
  repair(statement);
}

namespace {
struct AddInPlace : impl::AddInPlaceBase<AddInPlace> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), addInPlace);
  }
};
} // namespace

} // namespace fractile
