//===- FinishProducts.cpp - Gives a product the maps that lead to the next one
//===//
//
// Needs statements. Fusion leaves maps with the matmul that reads them, where
// the CPU's packs compute them. The cube's loads compute nothing, so here they
// get a statement, which `tile-forward-temporaries` makes the first product's
// epilogue.
//
//   t = x @ a                  t = x @ a
//   y = relu(t) @ b     ->     h = relu(t); y = h @ b
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/StatementBuilder.h"
#include "compiler/cube/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FINISHPRODUCTS
#include "compiler/cube/Passes.h.inc"

/// Whether a leaf is all of a local tile that a matmul writes, and that nothing
/// else reads.
static bool isOwnProduct(const Node &leaf) {
  auto buffer = leaf.tile.getDefiningOp<AllocOp>();
  SmallVector<Operation *> users =
      buffer ? usersOf(buffer) : SmallVector<Operation *>();
  auto writes = [&](Operation *user) {
    auto statement = dyn_cast<StatementOp>(user->getParentOp());
    return statement && statement.getDest() == buffer && statement.getMatmul();
  };
  auto statements =
      llvm::map_to_vector(llvm::make_filter_range(users, std::not_fn(writes)),
                          [](Operation *user) { return user->getParentOp(); });
  return llvm::any_of(users, writes) && !buffer.getPlace() &&
         llvm::all_equal(statements);
}

namespace {
struct FinishProducts : impl::FinishProductsBase<FinishProducts> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      for (unsigned side : {0, 1})
        if (MatmulOp matmul = statement.getMatmul();
            matmul && isComputed(matmul->getOperand(side)) &&
            llvm::any_of(leavesOf(matmul->getOperand(side)), isOwnProduct))
          StatementBuilder(statement).store(matmul->getOperand(side));
  }
};
} // namespace

} // namespace fractile
