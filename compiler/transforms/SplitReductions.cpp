//===- SplitReductions.cpp - Reduces one axis at a time -------------------===//
//
// Needs statements. Guarantees that each reduction has one axis. A long one
// with few results is cut into chunks, which cores can share and which keep a
// sum accurate. The chunks follow from the shape alone.
//
//   out = sum(x)   ->   tile.loop parallel %i { t[i] = sum(x[chunk i]) }
//                       out = sum(t)
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "compiler/transforms/Passes.h.inc"

constexpr int64_t kChunk = 1 << 14;
constexpr int64_t kMostUncut = 8 * kChunk;
constexpr int64_t kFewResults = 64;

/// Contiguous rows come first if they are long enough, and else the longest
/// axis.
static int64_t chooseFirstAxis(ReduceOp reduce) {
  Forms sizes = sizesOf(reduce.getSource());
  SmallVector<Node, 4> leaves = leavesOf(reduce.getSource());
  return std::ranges::max(reduce.getAxes(), {}, [&](int64_t axis) {
    int64_t size = upperBound(sizes[axis]).value_or(kMaxElements);
    bool isRow = size >= 64 && llvm::any_of(leaves, [&](const Node &leaf) {
                   return Access::of(leaf.tile).runAlong(axis) > 1;
                 });
    return std::pair(isRow, size);
  });
}

static bool needsChunks(ReduceOp reduce, int64_t axis) {
  TileType result = reduce.getType();
  return result.hasStaticShape() && result.getNumElements() <= kFewResults &&
         !provablyAtMost(sizesOf(reduce.getSource())[axis], kMostUncut);
}

static void cutIntoChunks(StatementOp statement, ReduceOp reduce,
                          int64_t axis) {
  StatementBuilder builder(statement);
  Forms sizes = sizesOf(reduce);
  LinearForm length = sizesOf(reduce.getSource())[axis];
  sizes[axis] = builder.ceilDivide(length, kChunk);
  Value partial = builder.alloc(sizes, reduce.getType().getElementType());

  auto loop = LoopOp::create(builder, builder.value(sizes[axis]));
  loop.setParallel(true);
  loop.setLabel("chunks");
  builder.setInsertionPoint(loop.getBody()->getTerminator());
  LinearForm number = LinearForm::ofAtom(loop.getIndex());
  LinearForm size = builder.min(kChunk, length - number * kChunk);
  Access own = Access::of(partial);
  own.slice(axis, number, 1);
  Value dest = builder.view(own);
  Value chunk =
      builder.rebuild(reduce.getSource(), {[&](Access &access, const Axes &) {
                        access.slice(axis, number * kChunk, size);
                      }});
  builder.assign(builder.reduce(reduce, chunk, axis), dest, statement);

  builder.setInsertionPoint(statement);
  builder.assign(builder.reduce(reduce, partial, axis), statement.getDest(),
                 statement);
  statement.erase();
}

static void split(StatementOp statement) {
  auto reduce = statement.getReduction();
  if (!reduce)
    return;
  int64_t first = chooseFirstAxis(reduce);
  SmallVector<int64_t> rest(reduce.getAxes());
  llvm::erase(rest, first);
  if (rest.empty()) {
    if (needsChunks(reduce, first))
      cutIntoChunks(statement, reduce, first);
    return;
  }
  StatementBuilder builder(statement);
  Forms sizes = sizesOf(reduce.getSource());
  sizes[first] = 1;
  Value partial = builder.alloc(sizes, reduce.getType().getElementType());
  StatementOp inner = builder.assign(
      builder.reduce(reduce, reduce.getSource(), first), partial, statement);
  StatementOp outer = builder.assign(builder.reduce(reduce, partial, rest),
                                     statement.getDest(), statement);
  statement.erase();
  split(inner);
  split(outer);
}

namespace {
struct SplitReductions : impl::SplitReductionsBase<SplitReductions> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), split);
  }
};
} // namespace

} // namespace fractile
