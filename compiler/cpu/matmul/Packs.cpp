//===- Packs.cpp - The layouts that micro-kernels read --------------------===//

#include "compiler/cpu/matmul/Packs.h"

#include "compiler/analysis/Bounds.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

/// How far ahead of a pack its source is fetched.
constexpr int64_t kRowsAhead = 8;
constexpr int64_t kPanelRowsAhead = 32;

/// Whether the buffer is too large to be in L2.
static bool isFar(const Access &access) {
  constexpr int64_t farBytes = 1 << 20;
  TileType type = typeOf(access.root);
  return !type.hasStaticShape() ||
         type.getNumElements() > farBytes / type.getElementBytes();
}

int64_t panelWidthOf(Value operand, unsigned kAxis) {
  for (const Node &leaf : leavesOf(operand)) {
    Access access = Access::of(leaf.tile);
    if (int64_t words = access.wordsAlong(1 - kAxis); words > 1)
      return words;
    if (AxisLayout own = access.layoutAlong(1 - kAxis);
        own.isBlocked() && access.strideAlong(kAxis) == own.block)
      return access.runAlong(1 - kAxis);
  }
  return 0;
}

/// An odd number of cache lines, in elements.
static int64_t paddedPitch(int64_t elements, Type element) {
  int64_t line = 64 * 8 / element.getIntOrFloatBitWidth();
  return (llvm::divideCeilSigned(elements, line) | 1) * line;
}

Value allocRows(StatementBuilder &builder, int64_t rows, int64_t columns,
                Type element) {
  // The last groups of a row are read whole, up to a line of them.
  int64_t bits = element.getIntOrFloatBitWidth();
  auto padded =
      static_cast<int64_t>(llvm::alignTo(columns, bits < 32 ? 512 / bits : 8));
  return builder.alloc({rows, padded}, element,
                       {{paddedPitch(columns, element)}, {1}});
}

void replaceOperand(OpOperand &operand, Value packed) {
  Value old = operand.get();
  operand.set(packed);
  if (isComputed(old))
    eraseWithTree(old.getDefiningOp());
}

RhsPacker::RhsPacker(StatementBuilder &builder, PlanAttr plan, Value lhs,
                     Value rhs)
    : isa(isaFor(builder.getInsertionBlock()->getParentOp(),
                 typeOf(rhs).getElementType())),
      form(ProductForm::of(plan, lhs, rhs, isa)), builder(builder), plan(plan) {
}

Value RhsPacker::alloc(int64_t k, int64_t n) {
  if (plan.getScheme() == Scheme::Dot)
    return builder.alloc({k, n}, form.rhs, {{1}, {paddedPitch(k, form.rhs)}});
  auto width = static_cast<int64_t>(llvm::alignTo(plan.getNr(), isa.lanes));
  auto depth = static_cast<int64_t>(llvm::alignTo(k, form.depth()));
  return builder.alloc(
      {depth, llvm::divideCeilSigned(n, width) * width}, form.rhs,
      {{width * form.group(), form.group(), form.group() > 1 ? 1 : 0},
       {paddedPitch(depth * width, form.rhs), width, form.group()}});
}

void RhsPacker::gatherPanels(Value rhs, Value buffer) {
  Forms sizes = sizesOf(rhs);
  auto width = static_cast<int64_t>(llvm::alignTo(plan.getNr(), isa.lanes));
  builder.forEachBlock(
      sizes[1], width, [&](const LinearForm &left, const LinearForm &used) {
        // A reshape of one block has plain strides, so pieces start anywhere.
        Value block =
            builder.slice(buffer, {{0, sizesOf(buffer)[0]}, {left, width}});
        Value panel =
            ReshapeOp::create(builder, block.getType(), block, ValueRange(),
                              builder.getDenseI64ArrayAttr({0, 1}),
                              builder.getDenseI64ArrayAttr({1, 1}));
        Value dest = builder.corner(panel, {sizes[0], used});
        builder.assign(builder.slice(rhs, {{0, sizes[0]}, {left, used}}), dest);
      });
}

Value RhsPacker::pack(Value rhs, Value buffer) {
  Forms sizes = sizesOf(rhs);
  auto clearLast = [&](unsigned axis, int64_t unit) {
    if (plan.getScheme() != Scheme::Outer ||
        knownDivisor(sizes[axis]) % unit == 0)
      return;
    LinearForm whole = builder.divide(sizes[axis], unit) * unit;
    builder.when(builder.atMost(whole + 1, sizes[axis]), [&] {
      Access last = Access::of(buffer);
      last.sizes = sizes;
      last.slice(axis, whole, unit);
      builder.fillWithZero(last);
    });
  };
  // Stale lanes would never reach the result, but a subnormal in one would slow
  // every multiply. Zeros in the last group cancel whatever A has there.
  if (!form.rhs.isInteger())
    clearLast(1, isa.lanes);
  clearLast(0, form.depth());
  Value packed = builder.corner(buffer, sizes);
  if (plan.getScheme() == Scheme::Outer && readsUnfolded(rhs)) {
    gatherPanels(rhs, buffer);
    return packed;
  }
  // Panels are read one after another, and any other matrix row by row.
  bool isInPanels =
      plan.getScheme() == Scheme::Outer && panelWidthOf(rhs, 0) > 0;
  builder.forEachBlock(
      sizes[1], isInPanels ? plan.getNr() : sizes[1],
      [&](const LinearForm &left, const LinearForm &width) {
        std::array<Span, 2> part{{{0, sizes[0]}, {left, width}}};
        Value dest = builder.slice(packed, part);
        Value source = builder.slice(rhs, part);
        SmallVector<Value> ahead;
        for (const Node &leaf : leavesOf(source))
          if (Access access = Access::of(leaf.tile);
              plan.getScheme() == Scheme::Outer && access.rank() == 2 &&
              access.runAlong(1) > 1 && access.repeatAlong(0) == 1 &&
              isFar(access)) {
            access.slice(0, isInPanels ? kPanelRowsAhead : kRowsAhead,
                         sizes[0]);
            access.padded = true;
            ahead.push_back(builder.view(access));
          }
        builder.assign(source, dest)
            .getMove()
            .getUpcomingMutable()
            .assign(ahead);
      });
  return packed;
}

} // namespace fractile
