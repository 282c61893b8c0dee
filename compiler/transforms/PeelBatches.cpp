//===- PeelBatches.cpp - Makes every matmul a matrix product --------------===//
//
// Needs statements. Guarantees that each matmul has two axes.
//
//   out = a @ b   ->   tile.loop parallel %i in %c3 { out[i] = a[i] @ b[i] }
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/StatementBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PEELBATCHES
#include "compiler/transforms/Passes.h.inc"

static void peelBatches(StatementOp statement) {
  Forms sizes = sizesOf(statement.getDest());
  if (sizes.size() <= 2 || !statement.getMatmul())
    return;
  StatementBuilder builder(statement);
  Forms indices;
  for (const LinearForm &size : ArrayRef(sizes).drop_back(2)) {
    if (size == 1) {
      indices.push_back(0);
      continue;
    }
    auto loop = LoopOp::create(builder, builder.value(size));
    loop.setParallel(true);
    loop.setLabel("batch");
    builder.setInsertionPoint(loop.getBody()->getTerminator());
    indices.push_back(LinearForm::ofAtom(loop.getIndex()));
  }
  builder.rebuild(statement, {[&](Access &access, const Axes &) {
                    for (const LinearForm &index : indices)
                      access.select(0, index);
                  }});
  statement.erase();
}

namespace {
struct PeelBatches : impl::PeelBatchesBase<PeelBatches> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), peelBatches);
  }
};
} // namespace

} // namespace fractile
