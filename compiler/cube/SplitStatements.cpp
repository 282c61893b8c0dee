//===- SplitStatements.cpp - Gives each statement to one kind of core -----===//
//
// Needs planned matmuls. Guarantees that a matmul reads stored operands of one
// type and goes straight to memory, so that cube cores can run it alone. The
// rest becomes statements for the vector cores, through workspace in GM.
//
//   out_f16 = a_f16 @ b_f32    ->    t = a_f16       // vector cores
//                                    out_f16 = t @ b_f32
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/cube/CubeTarget.h"
#include "compiler/support/TileBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SPLITSTATEMENTS
#include "compiler/Passes.h.inc"

static void storeOperand(TileBuilder &builder, OpOperand &operand, Type type) {
  Value tile = operand.get();
  if (!isComputed(tile) && typeOf(tile).getElementType() == type)
    return;
  Value stored = builder.alloc(sizesOf(tile), type);
  builder.move(tile, stored);
  operand.set(stored);
}

static void split(MoveOp move) {
  MatmulOp matmul = matmulOf(move.getSource());
  if (!matmul || !matmul.getCubePlan())
    return;
  TileBuilder builder(matmul);
  Type operandType = operandTypeOf(matmul);
  storeOperand(builder, matmul.getLhsMutable(), operandType);
  storeOperand(builder, matmul.getRhsMutable(), operandType);

  // Fixpipe rounds once, from fp32.
  Type type = matmul.getType().getElementType();
  bool isSplit = matmul.getCubePlan()->getSplits() > 1;
  if (!isSplit && move.getSource() == matmul.getResult() &&
      (type.isF32() || type == typeOf(move.getDest()).getElementType()))
    return;

  Forms sizes = sizesOf(matmul);
  Value sums = builder.alloc(sizes, isSplit ? builder.getF32Type() : type);
  if (isSplit)
    builder.fillWithZero(Access::of(sums));
  OpOperand &use = *matmul->use_begin();
  builder.setInsertionPointAfter(matmul);
  auto product = MoveOp::create(builder, matmul, sums);
  if (isSplit) {
    product->setDiscardableAttr(kAddsAttr, builder.getUnitAttr());
    matmul.getResult().setType(
        cast<TileType>(matmul.getType().clone(builder.getF32Type())));
  }
  use.set(builder.rounded(sums, type));
}

namespace {
struct SplitStatements : impl::SplitStatementsBase<SplitStatements> {
  void runOnOperation() override {
    llvm::for_each(collect<MoveOp>(getOperation()), split);
  }
};
} // namespace

} // namespace fractile
