//===- PeelBorders.cpp - Parts a stencil from its edges -------------------===//
//
// Needs statements. Where one reads a padded tile at several shifts, the part
// whose reads all fall inside goes straight to the source. Only the edges are
// padded.
//
//   y = pad(x)[:-2] + pad(x)[2:]   ->   for each side: t = pad(x)[edge]
//                                                      y[edge] = t[:-2] + t[2:]
//                                       y[1:-1] = x[:-2] + x[2:]
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/IndexMap.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PEELBORDERS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// The leaves of a statement that are one padded tile, at constant shifts.
class Stencil : StatementBuilder {
public:
  explicit Stencil(StatementOp statement)
      : StatementBuilder(statement), statement(statement) {}

  bool match() {
    for (const Node &leaf : leavesOf(statement.getSource()))
      if (Access access = Access::of(leaf.tile); access.isUnfolded())
        taps.push_back({*this, access});
    if (taps.size() < 2 || !statement.isElementwise())
      return false;
    const IndexMap &first = taps.front();
    lead.resize(first.source.rank());
    trail.resize(first.source.rank());
    return !first.source.isUnfolded() && !first.source.isIota() &&
           !first.overlaps() && llvm::all_of(taps, [&](const IndexMap &tap) {
             return noteShift(tap);
           });
  }

  void peel() {
    SmallVector<Span> box;
    for (const LinearForm &size : sizesOf(statement.getDest()))
      box.push_back({0, size});
    for (auto [axis, span] : llvm::enumerate(box)) {
      Walk walk = walkOf(taps.front(), axis);
      if (!walk.moves() || !isClipped(walk.axis))
        continue;
      const IndexMap &first = taps.front();
      const LinearForm &index = first.offsets[walk.axis];
      LinearForm size = span.size;
      Span inside =
          between(lead[walk.axis] - index,
                  first.source.sizes[walk.axis] - index - trail[walk.axis],
                  walk.step, size);
      inside.size = max(inside.size, 0);
      LinearForm end = inside.offset + inside.size;
      // One copy of the code serves both sides.
      loop(2, [&](const LinearForm &side) {
        span = {multiply(side, end),
                inside.offset + multiply(side, size - end - inside.offset)};
        whenUsed(box, [&] { emitBorder(box); });
      });
      span = inside;
    }
    whenUsed(box, [&] { emit(box, [](IndexMap &) {}); });
    statement.erase();
  }

private:
  static Walk walkOf(const IndexMap &map, size_t axis) {
    const Digits &digits = map.axes[axis].digits;
    return digits.empty() ? Walk{} : digits.front().walk;
  }

  bool isClipped(unsigned sourceAxis) const {
    return llvm::any_of(
        taps, [&](const IndexMap &tap) { return tap.clips(sourceAxis); });
  }

  bool noteShift(const IndexMap &tap) {
    const IndexMap &first = taps.front();
    if (tap.source != first.source)
      return false;
    for (auto [number, axis] : llvm::enumerate(tap.axes))
      if (Walk walk = walkOf(tap, number); axis.digits.size() > 1 ||
                                           walk != walkOf(first, number) ||
                                           walk.step < 0)
        return false;
    for (unsigned axis : llvm::seq(tap.source.rank())) {
      std::optional<int64_t> shift =
          (tap.offsets[axis] - first.offsets[axis]).asConstant();
      if (!shift || (tap.digitsAlong(axis) == 0 && tap.clips(axis)))
        return false;
      lead[axis] = std::max(lead[axis], -*shift);
      trail[axis] = std::max(trail[axis], *shift);
    }
    return true;
  }

  void whenUsed(ArrayRef<Span> box, function_ref<void()> body) {
    LinearForm least = 1;
    for (const Span &span : box)
      least = min(least, span.size);
    when(atMost(1, least), body);
  }

  /// Builds part of the statement. `rebase` may give a tap another source.
  void emit(ArrayRef<Span> box, function_ref<void(IndexMap &)> rebase) {
    rebuild(statement, {[&](Access &access, const Axes &) {
              bool isTap = access.isUnfolded() &&
                           access != Access::of(statement.getDest());
              if (isTap) {
                IndexMap tap(*this, access);
                rebase(tap);
                access = tap.plainPart();
              }
              for (auto [axis, span] : llvm::enumerate(box))
                access.slice(axis, span.offset, span.size);
            }});
  }

  void emitBorder(ArrayRef<Span> box) {
    IndexMap padded = taps.front();
    Forms sizes;
    for (auto [offset, before, after] :
         llvm::zip_equal(padded.offsets, lead, trail)) {
      offset += -before;
      sizes.push_back(before + 1 + after);
    }
    for (auto [axis, span] : llvm::enumerate(box))
      if (Walk walk = walkOf(padded, axis); walk.moves()) {
        padded.offsets[walk.axis] += span.offset * walk.step;
        sizes[walk.axis] += (span.size - 1) * walk.step;
      }
    padded.axes.clear();
    for (auto [axis, size] : llvm::enumerate(sizes))
      padded.axes.push_back({{{{static_cast<int>(axis), 1}, size}}, size});

    Value copy = padded.copy(*this, padded.source.elementType(), statement);
    emit(box, [&](IndexMap &tap) {
      tap.source = Access::of(copy);
      for (auto [offset, origin] : llvm::zip_equal(tap.offsets, padded.offsets))
        offset = offset - origin;
    });
  }

  StatementOp statement;
  SmallVector<IndexMap, 1> taps;
  /// How far they reach before and beyond the first, on each axis of the
  /// source.
  SmallVector<int64_t> lead, trail;
};

} // namespace

namespace {
struct PeelBorders : impl::PeelBordersBase<PeelBorders> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      if (Stencil stencil(statement); stencil.match())
        stencil.peel();
  }
};
} // namespace

} // namespace fractile
