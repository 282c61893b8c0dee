//===- LengthenRows.cpp - Gives moves with short rows long vectors --------===//
//
// Needs statements without unfolds. Where the destination's rows are too short
// for whole vectors, they are joined with the next axis if every tile allows
// it. Failing that, each of a few columns gets a statement, and
// `cpu-lower-moves` weaves those together. `cpu-lengthen-reductions` joins the
// short rows that a reduction reads, if it reduces both axes or neither.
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

#define GEN_PASS_DEF_LENGTHENREDUCTIONS
#define GEN_PASS_DEF_LENGTHENROWS
#include "compiler/cpu/Passes.h.inc"

namespace {
/// Contiguous rows that are too short for whole vectors, and the axis along
/// which they follow each other.
struct ShortRows {
  unsigned outer, inner;
  int64_t length;
};
} // namespace

static std::optional<ShortRows> findShortRows(const Access &access,
                                              int64_t lanes) {
  auto axes = llvm::seq(access.rank());
  auto inner = llvm::find_if(axes, [&](unsigned axis) {
    return access.sizes[axis] != 1 &&
           access.runAlong(axis) == Access::kUnbroken;
  });
  int64_t length =
      inner == axes.end() ? 0 : access.sizes[*inner].asConstant().value_or(0);
  if (length < 2 || length >= 4 * lanes || length % lanes == 0)
    return std::nullopt;
  auto outer = llvm::find_if(axes, [&](unsigned axis) {
    return access.sizes[axis] != 1 && access.strideAlong(axis) == length;
  });
  if (outer == axes.end())
    return std::nullopt;
  return ShortRows{*outer, *inner, length};
}

static bool canJoin(StatementOp statement, const ShortRows &rows) {
  return !picks(statement.getSource()) &&
         llvm::all_of(memoryOf(statement), [&](const Node &node) {
           Access access = Access::of(node.tile);
           std::optional<int64_t> near = access.strideAlong(rows.inner);
           bool isReduced = access.sizes[rows.inner] == 1;
           return !access.isIota() &&
                  (isReduced || (near && access.strideAlong(rows.outer) ==
                                             *near * rows.length));
         });
}

/// Replaces the statement, if every tile allows it.
static StatementOp join(StatementOp statement, const ShortRows &rows) {
  if (!canJoin(statement, rows))
    return {};
  StatementBuilder builder(statement);
  StatementOp joined =
      reindex(builder, statement, [&](IndexMap &map, const Axes &) {
        return map.join(builder, rows.outer, rows.inner);
      });
  if (!joined)
    return {};
  bool isPlain =
      !readsUnfolded(joined.getSource()) && !readsUnfolded(joined.getDest());
  (isPlain ? statement : joined).erase();
  return isPlain ? joined : StatementOp();
}

static void lengthenReduction(StatementOp statement) {
  ReduceOp reduce = statement.getReduction();
  if (!reduce)
    return;
  auto isReduced = [&](int64_t axis) {
    return llvm::is_contained(reduce.getAxes(), axis);
  };
  for (const Node &leaf : leavesOf(reduce.getSource())) {
    std::optional<ShortRows> rows =
        findShortRows(Access::of(leaf.tile), isaOf(statement).lanes);
    if (!rows || picks(reduce.getSource()) ||
        isReduced(rows->outer) != isReduced(rows->inner))
      continue;
    if (StatementOp joined = join(statement, *rows))
      return lengthenReduction(joined);
  }
}

static void lengthenRows(StatementOp statement) {
  Access dest = Access::of(statement.getDest());
  int64_t lanes = isaOf(statement).lanes;
  std::optional<ShortRows> rows = findShortRows(dest, lanes);
  if (!statement.isElementwise() || !rows)
    return;
  if (StatementOp joined = join(statement, *rows))
    return lengthenRows(joined);
  // A row that is looked up would be looked up again for each column.
  if (rows->length > kMostShuffledStride || picks(statement.getSource()) ||
      provablyAtMost(dest.sizes[rows->outer], lanes - 1))
    return;
  StatementBuilder builder(statement);
  for (int64_t column = 0; column < rows->length; ++column)
    builder.rebuild(statement, {[&](Access &access, const Axes &) {
                      access.select(rows->inner, column);
                    }});
  statement.erase();
}

namespace {
struct LengthenReductions : impl::LengthenReductionsBase<LengthenReductions> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), lengthenReduction);
  }
};

struct LengthenRows : impl::LengthenRowsBase<LengthenRows> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), lengthenRows);
  }
};
} // namespace

} // namespace fractile
