//===- LengthenRows.cpp - Gives moves with short rows long vectors --------===//
//
// Needs statements without unfolds. Where the destination's rows are too short
// for whole vectors, they are joined with the next axis if every tile allows
// it. Failing that, each of a few columns gets a statement, and
// `cpu-lower-moves` weaves those together.
//
//   out[1000, 3] = x * 2      ->   out'[3000] = x' * 2
//   out[1000, 3] = x * gain   ->   out[:, 0] = x[:, 0] * gain[0]; ...
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LENGTHENROWS
#include "compiler/cpu/Passes.h.inc"

static bool canJoinAxes(StatementOp statement, unsigned outer, unsigned inner,
                        int64_t length) {
  return !picks(statement.getSource()) &&
         llvm::all_of(memoryOf(statement), [&](const Node &node) {
           Access access = Access::of(node.tile);
           std::optional<int64_t> near = access.strideAlong(inner);
           return !access.isIota() && near &&
                  access.strideAlong(outer) == *near * length;
         });
}

static void lengthenRows(StatementOp statement) {
  Access dest = Access::of(statement.getDest());
  auto axes = llvm::seq(dest.rank());
  auto inner = llvm::find_if(axes, [&](unsigned axis) {
    return dest.sizes[axis] != 1 && dest.runAlong(axis) == Access::kUnbroken;
  });
  int64_t length =
      inner == axes.end() ? 0 : dest.sizes[*inner].asConstant().value_or(0);
  int64_t lanes = isaOf(statement).lanes;
  if (!statement.isElementwise() || length < 2 || length >= 4 * lanes ||
      length % lanes == 0)
    return;
  auto outer = llvm::find_if(axes, [&](unsigned axis) {
    return dest.sizes[axis] != 1 && dest.strideAlong(axis) == length;
  });
  if (outer == axes.end())
    return;
  StatementBuilder builder(statement);
  if (canJoinAxes(statement, *outer, *inner, length)) {
    StatementOp joined =
        reindex(builder, statement, [&](IndexMap &map, const Axes &) {
          return map.join(builder, *outer, *inner);
        });
    bool isPlain = joined && !readsUnfolded(joined.getSource()) &&
                   !readsUnfolded(joined.getDest());
    if (isPlain) {
      statement.erase();
      return lengthenRows(joined);
    }
    if (joined)
      joined.erase();
  }
  // A row that is looked up would be looked up again for each column.
  if (length > kMostShuffledStride || picks(statement.getSource()) ||
      provablyAtMost(dest.sizes[*outer], lanes - 1))
    return;
  for (int64_t column = 0; column < length; ++column)
    builder.rebuild(statement, {[&](Access &access, const Axes &) {
                      access.select(*inner, column);
                    }});
  statement.erase();
}

namespace {
struct LengthenRows : impl::LengthenRowsBase<LengthenRows> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), lengthenRows);
  }
};
} // namespace

} // namespace fractile
