//===- MergeLoops.cpp - Undoes the user's tiling --------------------------===//
//
// Needs statements and proved loops. Replaces a parallel loop whose iterations
// are adjacent pieces of one statement by the whole statement, so that the
// target blocks it afresh and the user's views cost nothing.
//
//   tile.loop parallel %i in %c4 {
//     out[64 i : 64 i + 64] = a[64 i : 64 i + 64] @ b    ->    out = a @ b
//   }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_MERGELOOPS
#include "compiler/transforms/Passes.h.inc"

/// The loop's one statement, if it does nothing else.
static StatementOp soleStatement(LoopOp loop) {
  StatementOp statement;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (isa<StatementOp>(op) && !statement)
      statement = cast<StatementOp>(op);
    else if (!isMemoryEffectFree(&op))
      return {};
  }
  return statement;
}

namespace {

/// Each iteration takes the next `pitch` indices of one axis of a statement.
struct Cut {
  LoopOp loop;
  int axis;
  int64_t pitch;

  /// Whether `tile` advances with the cut, and is otherwise invariant. Sizes
  /// along the statement's axes are known to equal the destination's.
  bool isFollowedBy(Value tile, const Axes &axes) {
    Access access = Access::of(tile);
    if (isComputed(tile))
      access.coordinates.clear();
    else if (loop.getRegion().isAncestor(access.root.getParentRegion()))
      return false;
    for (const auto &[offset, walk] : access.coordinates) {
      bool advances = walk.moves() && axes[walk.axis] == axis;
      LinearForm advance = LinearForm::ofAtom(loop.getIndex()) * pitch *
                           (advances ? walk.step : 0);
      if (!(offset - advance).isInvariantIn(loop))
        return false;
    }
    return llvm::all_of(llvm::seq(access.rank()), [&](unsigned own) {
      return axes[own] != kContracted || access.sizes[own].isInvariantIn(loop);
    });
  }

  /// The limits on the merged size, if each piece is `pitch` long until it
  /// meets one of them.
  std::optional<Forms> limitsOf(const LinearForm &size) {
    LinearForm start = LinearForm::ofAtom(loop.getIndex()) * pitch;
    LinearForm piece = whenPositive(size);
    if (!provablyAtMost(piece, pitch))
      return std::nullopt;
    Forms limits{LinearForm::of(loop.getCount()) * pitch};
    for (const LinearForm &operand : minimumOperands(piece)) {
      if (operand == pitch)
        continue;
      if (!(operand + start).isInvariantIn(loop))
        return std::nullopt;
      limits.push_back(operand + start);
    }
    return limits;
  }
};

} // namespace

static std::optional<Cut> findCut(LoopOp loop, const Access &dest) {
  for (const auto &[offset, walk] : dest.coordinates)
    if (int64_t factor = offset.factorOf(loop.getIndex());
        walk.moves() && factor / walk.step > 0)
      return Cut{loop, walk.axis, factor / walk.step};
  return std::nullopt;
}

static void mergeLoop(LoopOp loop) {
  StatementOp statement = loop.getParallel() ? soleStatement(loop) : nullptr;
  if (!statement)
    return;
  Access dest = Access::of(statement.getDest());
  std::optional<Cut> cut = findCut(loop, dest);
  if (!cut ||
      !cut->isFollowedBy(statement.getDest(), ownAxes(statement.getDest())))
    return;
  if (ComputedOpInterface core = statement.getCore();
      core && !core.findInputAlong(cut->axis))
    return;
  for (const Node &node : nodesOf(statement.getSource()))
    if (!cut->isFollowedBy(node.tile, node.axes))
      return;
  std::optional<Forms> limits = cut->limitsOf(dest.sizes[cut->axis]);
  Forms sizes = dest.sizes;
  sizes[cut->axis] = 0;
  if (!limits || !llvm::all_of(sizes, [&](const LinearForm &size) {
        return size.isInvariantIn(loop);
      }))
    return;

  StatementBuilder builder(loop);
  LinearForm merged = limits->front();
  for (const LinearForm &limit : *limits)
    merged = builder.min(merged, limit);
  sizes[cut->axis] = builder.max(merged, 0);
  auto widen = [&](Access &access, const Axes &axes) {
    for (Access::Coordinate &coordinate : access.coordinates)
      coordinate.offset = coordinate.offset.substitute(loop.getIndex(), 0);
    for (auto [own, axis] : llvm::enumerate(axes))
      if (axis != kContracted)
        access.sizes[own] = sizes[axis];
  };
  // Where the loop does not run, nothing has checked the other axes' bounds.
  if (sizes[cut->axis] != 0)
    builder.when(builder.atMost(1, LinearForm::of(loop.getCount())),
                 [&] { builder.rebuild(statement, {widen}); });
  emitRemark(loop.getLoc()) << describeLoop(loop)
                            << " only cuts one statement into pieces, so it is "
                               "merged into that statement";
  loop.erase();
}

namespace {
struct MergeLoops : impl::MergeLoopsBase<MergeLoops> {
  void runOnOperation() override {
    llvm::for_each(collect<LoopOp>(getOperation()), mergeLoop);
  }
};
} // namespace

} // namespace fractile
