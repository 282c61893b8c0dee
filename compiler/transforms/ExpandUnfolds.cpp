//===- ExpandUnfolds.cpp - Cuts moves into plain pieces -------------------===//
//
// Needs statements without matmuls. Guarantees that none goes through an
// unfold. Along each axis one digit stays free and the others become loops, so
// a piece is a view of the source. What falls outside the source reads zeros.
//
//   panel = windows   ->   for each row of pixels, and each tap (y, x):
//                            panel[tap::9, inside] = image[:, row + y, x ...]
//                            panel[tap::9, outside] = 0
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/Pieces.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_EXPANDUNFOLDS
#include "compiler/transforms/Passes.h.inc"

/// Each unfolded tile of a statement multiplies its pieces.
constexpr int64_t kMostUnfolded = 2;

namespace {

class Expander : StatementBuilder {
public:
  Expander(StatementOp statement, Value tile,
           SmallVectorImpl<StatementOp> &pieces)
      : StatementBuilder(statement), statement(statement),
        target(Access::of(tile)), isDest(tile == statement.getDest()),
        map(*this, target), stretches(chooseStretches(map)),
        spans(map.axes.size()), bases(map.axes.size()), pieces(pieces) {
    for (unsigned axis : llvm::seq(map.source.rank()))
      clipped.push_back(map.clips(axis));
  }

  /// The slower digits of each axis make the outer loops.
  void loopOverSlower(size_t number = 0) {
    if (number == map.axes.size()) {
      loopOverFaster(0);
      return;
    }
    const IndexMap::Axis &axis = map.axes[number];
    std::optional<size_t> free = stretches[number].digit;
    auto next = [&](ArrayRef<Digit> digits, const LinearForm &value) {
      map.advance(*this, digits, value);
      loopOverSlower(number + 1);
    };
    if (!free) {
      forEachPiece(axis.size, [&](const LinearForm &i) {
        spans[number] = {i, 1};
        next(axis.digits, axis.start + i * axis.step);
      });
    } else if (*free == 0) {
      next({}, 0);
    } else {
      LinearForm period =
          max(axis.digits[*free].count, 1) * stretches[number].weight;
      LinearForm first = divide(axis.start, period);
      forEachPiece(ceilDivide(axis.start + axis.size, period) - first,
                   [&](const LinearForm &i) {
                     bases[number] = multiply(first + i, period);
                     next(ArrayRef(axis.digits).take_front(*free), first + i);
                   });
    }
  }

private:
  /// No piece depends on another.
  void forEachPiece(const LinearForm &count,
                    function_ref<void(const LinearForm &)> body) {
    Block *outer = getInsertionBlock();
    loop(count, [&](const LinearForm &index) {
      if (auto own = dyn_cast<LoopOp>(getInsertionBlock()->getParentOp());
          own && own.getBody() != outer)
        own.setParallel(true);
      body(index);
    });
  }

  void loopOverFaster(size_t number) {
    if (number == map.axes.size()) {
      cutAtEdges();
      return;
    }
    const IndexMap::Axis &axis = map.axes[number];
    std::optional<size_t> free = stretches[number].digit;
    if (!free) {
      loopOverFaster(number + 1);
      return;
    }
    int64_t weight = stretches[number].weight;
    const auto &[walk, count] = axis.digits[*free];
    forEachPiece(weight, [&](const LinearForm &rest) {
      map.advance(*this, ArrayRef(axis.digits).drop_front(*free + 1), rest);
      // The values of the free digit whose numbers are on the axis.
      LinearForm before = axis.start - bases[number] - rest;
      Span values{0, count};
      if (!axis.isWhole())
        values = between(before, before + axis.size, weight, count);
      if (walk.moves())
        map.offsets[walk.axis] += values.offset * walk.step;
      spans[number] = {values.offset * weight - before, values.size};
      loopOverFaster(number + 1);
    });
  }

  Walk walkOf(size_t axis) const {
    std::optional<size_t> free = stretches[axis].digit;
    return free ? map.axes[axis].digits[*free].walk : Walk{};
  }

  /// Parts the piece into what lies in the source, and the zeros around it.
  void cutAtEdges() {
    SmallVector<bool> isFixed = clipped;
    for (size_t axis : llvm::seq(spans.size()))
      if (walkOf(axis).moves())
        isFixed[walkOf(axis).axis] = false;
    LinearForm margin = 0;
    for (auto [fixed, index, size] :
         llvm::zip_equal(isFixed, map.offsets, map.source.sizes))
      if (fixed)
        margin = min(margin, min(index, size - 1 - index));
    SmallVector<Span> box;
    for (const Span &span : spans)
      box.push_back({0, span.size});
    when(atMost(margin, -1), [&] { emit(box, /*isInside=*/false); });
    when(atMost(0, margin), [&] {
      for (size_t axis : llvm::seq(box.size()))
        if (Walk walk = walkOf(axis); walk.moves() && clipped[walk.axis])
          clip(box, axis, walk);
      emit(box, /*isInside=*/true);
    });
  }

  void clip(MutableArrayRef<Span> box, size_t axis, Walk walk) {
    const LinearForm &limit = map.source.sizes[walk.axis];
    const LinearForm &index = map.offsets[walk.axis];
    LinearForm size = box[axis].size;
    LinearForm start = walk.step > 0 ? index : limit - 1 - index;
    Span inside = between(start * -1, limit - start, std::abs(walk.step), size);
    LinearForm end = inside.offset + inside.size;
    for (const Span &outside :
         {Span{0, inside.offset}, Span{end, size - end}}) {
      box[axis] = outside;
      emit(box, /*isInside=*/false);
    }
    box[axis] = inside;
  }

  Access inSource(ArrayRef<Span> box) const {
    IndexMap piece = map;
    for (auto [number, span] : llvm::enumerate(box)) {
      Walk walk = walkOf(number);
      piece.axes[number] = {{{walk, span.size}}, span.size};
      if (walk.moves())
        piece.offsets[walk.axis] += span.offset * walk.step;
    }
    return piece.plainPart();
  }

  /// Builds the statement for part of the current piece.
  void emit(ArrayRef<Span> box, bool isInside) {
    if (!isInside && isDest)
      return;
    Value isUsed = constant(getBoolAttr(true));
    for (const Span &span : box)
      isUsed = createOrFold<arith::AndIOp>(isUsed, atMost(1, span.size));
    auto edit = [&](Access &access, const Axes &) {
      bool isTarget = access == target;
      for (auto [axis, span] : llvm::enumerate(box)) {
        int64_t weight = stretches[axis].weight;
        access.slice(axis, spans[axis].offset + span.offset * weight, span.size,
                     weight);
      }
      if (isTarget)
        access = isInside
                     ? inSource(box)
                     : Access::of(zeros(access.sizes, access.elementType()));
    };
    when(isUsed, [&] { pieces.push_back(rebuild(statement, {edit})); });
  }

  StatementOp statement;
  Access target;
  bool isDest;
  /// Its offsets are those of the current piece.
  IndexMap map;
  SmallVector<bool> clipped;
  SmallVector<Stretch, 4> stretches;
  /// Where the current piece lies on each axis of the statement.
  SmallVector<Span> spans;
  /// The number that the slower digits of each axis make.
  Forms bases;
  SmallVectorImpl<StatementOp> &pieces;
};

} // namespace

static void expand(StatementOp statement, SmallVectorImpl<StatementOp> &work) {
  llvm::SetVector<Value> unfolded;
  for (const Node &node : memoryOf(statement))
    if (goesThroughUnfold(node.tile))
      unfolded.insert(node.tile);
  if (unfolded.empty())
    return;
  // Only an elementwise statement can be cut just anywhere.
  int64_t most = statement.isElementwise() ? kMostUnfolded : 0;
  if (std::ssize(unfolded) <= most) {
    Expander(statement, unfolded.front(), work).loopOverSlower();
  } else {
    StatementBuilder builder(statement);
    Access leaf = Access::of(unfolded.back());
    Value copy = builder.alloc(leaf.sizes, leaf.elementType());
    work.push_back(builder.assign(unfolded.back(), copy, statement));
    work.push_back(
        builder.rebuild(statement, {[&](Access &access, const Axes &) {
                          if (access == leaf)
                            access = Access::of(copy);
                        }}));
  }
  statement.erase();
}

namespace {
struct ExpandUnfolds : impl::ExpandUnfoldsBase<ExpandUnfolds> {
  void runOnOperation() override {
    SmallVector<StatementOp> work = collect<StatementOp>(getOperation());
    while (!work.empty())
      if (StatementOp statement = work.pop_back_val(); !statement.getMatmul())
        expand(statement, work);
  }
};
} // namespace

} // namespace fractile
