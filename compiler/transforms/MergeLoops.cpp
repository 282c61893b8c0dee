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
// So too a loop that adds up the pieces of one product along K.
//
//   acc = 0
//   tile.loop %k in %c4 {
//     acc += a[:, piece k] @ b[piece k]      ->      acc = a @ b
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

/// Each iteration takes the next `pitch` indices of one axis of a statement, or
/// of its K.
struct Slicing {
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
    return axis == kContracted ||
           llvm::all_of(llvm::seq(access.rank()), [&](unsigned own) {
             return axes[own] != kContracted ||
                    access.sizes[own].isInvariantIn(loop);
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

static std::optional<Slicing> findCut(LoopOp loop, const Node &node,
                                      bool isAlongK) {
  for (const auto &[offset, walk] : Access::of(node.tile).coordinates)
    if (int64_t factor = offset.factorOf(loop.getIndex());
        walk.moves() && factor / walk.step > 0 &&
        (node.axes[walk.axis] == kContracted) == isAlongK)
      return Slicing{loop, node.axes[walk.axis], factor / walk.step};
  return std::nullopt;
}

static std::optional<Slicing> findCut(LoopOp loop, StatementOp statement) {
  SmallVector<Node, 4> memory = memoryOf(statement);
  if (loop.getParallel()) {
    std::optional<Slicing> cut =
        findCut(loop, memory.front(), /*isAlongK=*/false);
    ComputedOpInterface core = statement.getCore();
    return cut && (!core || core.findInputAlong(cut->axis)) ? cut
                                                            : std::nullopt;
  }
  MatmulOp matmul = addedProductOf(statement);
  // The whole of an integer K could overflow where its pieces only wrap.
  if (!matmul || sumTypeOf(matmul).isInteger() || picks(matmul))
    return std::nullopt;
  std::optional<Slicing> cut;
  for (const Node &leaf : leavesOf(matmul)) {
    if (rootOf(leaf.tile) == rootOf(statement.getDest()))
      return std::nullopt;
    if (!cut)
      cut = findCut(loop, leaf, /*isAlongK=*/true);
  }
  return cut;
}

/// The statement just before `op`, if it sets all of `dest` to zero.
static StatementOp findClearing(Operation *op, const Access &dest) {
  do
    op = op->getPrevNode();
  while (op != nullptr &&
         (isa<AllocOp, ComputedOpInterface>(op) || isMemoryEffectFree(op)));
  auto statement = dyn_cast_if_present<StatementOp>(op);
  return statement && clears(statement) &&
                 Access::of(statement.getDest()) == dest
             ? statement
             : nullptr;
}

/// Builds `dest += product`, whose sums are not rounded on the way.
static void addWhole(StatementBuilder &builder, LoopOp loop, Value product,
                     Value dest, StatementOp like) {
  Type type = typeOf(dest).getElementType();
  product.setType(typeOf(product).clone(type));
  Value runs = builder.atMost(1, LinearForm::of(loop.getCount()));
  if (StatementOp clearing = findClearing(loop, Access::of(dest));
      clearing && matchPattern(runs, m_One())) {
    builder.assign(product, dest, like);
    clearing.erase();
    return;
  }
  builder.when(runs, [&] {
    Value sum =
        builder.map({dest, product}, sizesOf(dest), type, [&](ValueRange x) {
          return ApplyOp::create(builder, type, Function::Add,
                                 /*is_unsigned=*/false, x);
        });
    builder.assign(sum, dest, like);
  });
}

static void mergeLoop(LoopOp loop) {
  StatementOp statement = soleStatement(loop);
  std::optional<Slicing> cut =
      statement ? findCut(loop, statement) : std::nullopt;
  if (!cut ||
      !cut->isFollowedBy(statement.getDest(), ownAxes(statement.getDest())))
    return;
  for (const Node &node : nodesOf(statement.getSource()))
    if (!cut->isFollowedBy(node.tile, node.axes))
      return;
  // The last entry is K.
  bool isAlongK = cut->axis == kContracted;
  Forms sizes = sizesOf(statement.getDest());
  sizes.push_back(isAlongK ? sizesOf(statement.getMatmul().getLhs()).back()
                           : 0);
  LinearForm &cutSize = isAlongK ? sizes.back() : sizes[cut->axis];
  std::optional<Forms> limits = cut->limitsOf(std::exchange(cutSize, 0));
  if (!limits || !llvm::all_of(sizes, [&](const LinearForm &size) {
        return size.isInvariantIn(loop);
      }))
    return;

  StatementBuilder builder(loop);
  LinearForm merged = limits->front();
  for (const LinearForm &limit : *limits)
    merged = builder.min(merged, limit);
  cutSize = builder.max(merged, 0);
  auto widen = [&](Access &access, const Axes &axes) {
    for (Access::Coordinate &coordinate : access.coordinates)
      coordinate.offset = coordinate.offset.substitute(loop.getIndex(), 0);
    for (auto [own, axis] : llvm::enumerate(axes))
      if (axis != kContracted || isAlongK)
        access.sizes[own] = axis == kContracted ? cutSize : sizes[axis];
  };
  // Where the loop does not run, nothing has checked the other axes' bounds.
  if (cutSize != 0 && isAlongK)
    addWhole(builder, loop,
             builder.rebuild(statement.getMatmul().getResult(), {widen}),
             builder.rebuild(statement.getDest(), {widen}), statement);
  else if (cutSize != 0)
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
