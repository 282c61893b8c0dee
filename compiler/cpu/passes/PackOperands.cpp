//===- PackOperands.cpp - Packs each block --------------------------------===//
//
// Needs `cpu.tile.mma`s. Copies each operand that the plan packs per block into
// a buffer of its `ProductForm`, at the place where the block is defined. The
// copy is a move, so it widens, transposes, un-blocks and evaluates maps on the
// way.
//
//   %b = tile.view ...            %b = tile.view ...
//   tile.loop {              ->   tile.move %b to %panels
//     cpu.tile.mma %a, %b ...         tile.loop { cpu.tile.mma %a, %panels ...
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/matmul/Packs.h"
#include "compiler/cpu/matmul/Planner.h"
#include "compiler/cpu/matmul/Scales.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/cpu/Passes.h.inc"

/// Where to pack `tile` for `mma`: outside the loops that leave it unchanged.
static Operation *placeToPack(Value tile, MmaOp mma) {
  Operation *place = mma;
  while (auto loop = dyn_cast<LoopOp>(place->getParentOp())) {
    if (loop.getRegion().isAncestor(tile.getParentRegion()) ||
        llvm::any_of(leavesOf(tile), [&](const Node &leaf) {
          return writesTo(loop, leaf.tile);
        }))
      break;
    place = loop;
  }
  return place;
}

static bool keepsItsGrain(MmaOp mma, const VectorIsa &isa) {
  PlanAttr plan = mma.getPlan();
  return canKeepGrain(plan.getScheme(), plan.getMc(), plan.getKc(), isa) &&
         llvm::all_of(leavesOf(mma.getLhs()), [](const Node &leaf) {
           return !isStridedAlong(Access::of(leaf.tile), 0);
         });
}

/// Bytes of the other sign, which differ from these by 128.
static Value shifted(StatementBuilder &builder, ValueRange bytes,
                     const Forms &sizes, Type type) {
  return builder.map(bytes, sizes, type, [&](ValueRange x) -> Value {
    Value top =
        arith::ConstantOp::create(builder, builder.getI8IntegerAttr(-128));
    return x.empty() ? top
                     : ApplyOp::create(builder, top.getType(), Function::Xor,
                                       /*is_unsigned=*/false,
                                       ValueRange{x.front(), top});
  });
}

/// What that shift adds to each column is the product of a row of shifted
/// zeros.
static Value offsetsOfShift(StatementBuilder &builder, MmaOp mma, Value rhs,
                            Type type) {
  PlanAttr plan = mma.getPlan();
  Forms sizes = sizesOf(rhs);
  Value row =
      builder.corner(allocRows(builder, 1, plan.getKc(), type), {1, sizes[0]});
  builder.assign(shifted(builder, {}, {1, sizes[0]}, type), row);
  Value offsets = builder.corner(
      allocRows(builder, 1, plan.getNc(), builder.getI32Type()), {1, sizes[1]});
  MmaOp::create(
      builder, row, rhs, offsets, builder.constant(builder.getBoolAttr(false)),
      nullptr, ValueRange(),
      PlanAttr::get(plan.getContext(), plan.getScheme(), {1}, plan.getColumns(),
                    1, plan.getKc(), plan.getNc(), plan.getLhs(), plan.getRhs(),
                    /*prefetch=*/false, plan.getThreads(),
                    plan.getInstruction(), plan.getUnit()));
  return offsets;
}

static Value packStrip(StatementBuilder &builder, PlanAttr plan, Value strip,
                       Type type) {
  Value packed = builder.corner(
      allocRows(builder, plan.getMc(), plan.getKc(), type), sizesOf(strip));
  builder.assign(strip, packed);
  return packed;
}

/// Only the codes are packed, and their scales stay where they are.
static Value packCodes(StatementBuilder &builder, PlanAttr plan,
                       const ScaledBytes &parts) {
  Value codes = packStrip(builder, plan, parts.codes, builder.getI8Type());
  Type real = builder.getF32Type();
  return builder.map(
      {codes, parts.scales}, sizesOf(codes), real, [&](ValueRange x) {
        Value code = ApplyOp::create(builder, real, Function::Convert,
                                     /*is_unsigned=*/false, x[0]);
        return ApplyOp::create(builder, real, Function::Mul,
                               /*is_unsigned=*/false, ValueRange{code, x[1]});
      });
}

static Value packLhs(StatementBuilder &builder, MmaOp mma,
                     const VectorIsa &isa) {
  PlanAttr plan = mma.getPlan();
  Value strip = mma.getLhs();
  Forms sizes = sizesOf(strip);
  if (std::optional<ScaledBytes> parts = ScaledBytes::of(strip);
      parts && plan.getInstruction() != "fma")
    return packCodes(builder, plan, *parts);
  ProductForm form = ProductForm::of(plan, strip, mma.getRhs(), isa);
  if (form.shifts(typeOf(strip).getElementType()))
    strip = shifted(builder, strip, sizes, form.lhs);
  Value buffer = form.group() == 1 && keepsItsGrain(mma, isa)
                     ? builder.alloc({plan.getMc(), plan.getKc()}, form.lhs,
                                     {{1}, {plan.getMc()}})
                     : allocRows(builder, plan.getMc(), plan.getKc(), form.lhs);
  // B's zeros in the last group would not cancel a stale NaN.
  if (!form.lhs.isInteger() && knownDivisor(sizes[1]) % form.depth() != 0) {
    Access rest = Access::of(buffer);
    rest.slice(1, sizes[1],
               builder.ceilDivide(sizes[1], form.depth()) * form.depth() -
                   sizes[1]);
    builder.fillWithZero(rest);
  }
  Value packed = builder.corner(buffer, sizes);
  builder.assign(strip, packed);
  return packed;
}

static void packOperands(MmaOp mma) {
  PlanAttr plan = mma.getPlan();
  StatementBuilder builder(mma);
  if (plan.getScheme() != Scheme::Scaled) {
    RhsPacker packer(builder, plan, mma.getLhs(), mma.getRhs());
    builder.setInsertionPoint(placeToPack(mma.getRhs(), mma));
    if (plan.getRhs() == Packing::PerBlock) {
      Value buffer = packer.alloc(plan.getKc(), plan.getNc());
      replaceOperand(mma.getRhsMutable(), packer.pack(mma.getRhs(), buffer));
    }
    if (packer.form.shifts(mma.getLhs().getType().getElementType()))
      mma.getOffsetsMutable().assign(
          offsetsOfShift(builder, mma, mma.getRhs(), packer.form.lhs));
  }
  builder.setInsertionPoint(mma);
  if (plan.getLhs() == Packing::PerBlock)
    replaceOperand(
        mma.getLhsMutable(),
        packLhs(builder, mma,
                isaFor(mma, mma.getAcc().getType().getElementType())));
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  void runOnOperation() override {
    llvm::for_each(collect<MmaOp>(getOperation()), packOperands);
  }
};
} // namespace

} // namespace fractile
