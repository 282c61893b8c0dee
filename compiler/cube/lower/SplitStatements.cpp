//===- SplitStatements.cpp - Gives each statement to one kind of core -----===//
//
// Needs planned matmuls. Guarantees that a matmul reads stored operands of one
// type and goes to memory through an `Epilogue`, so that cube cores can run it
// alone. The rest becomes statements for the vector cores, through local tiles.
//
//   out_f16 = a_f16 @ b_f32    ->    t = a_f16       // vector cores
//                                    out_f16 = t @ b_f32
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/lower/Epilogue.h"
#include "compiler/cube/tasks/Nest.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SPLITSTATEMENTS
#include "compiler/cube/Passes.h.inc"

static void storeOperand(StatementBuilder &builder, OpOperand &operand,
                         Type type, StatementOp statement) {
  Value tile = operand.get();
  if (!isComputed(tile) && typeOf(tile).getElementType() == type)
    return;
  emitRemark(operand.getOwner()->getLoc())
      << "the vector cores compute the matmul's "
      << (operand.getOperandNumber() == 0 ? "left" : "right")
      << " operand first";
  Value stored = builder.alloc(sizesOf(tile), type);
  builder.assign(tile, stored, statement);
  operand.set(stored);
  repair(statement);
}

/// The largest part of a statement that the cube cores can store.
static Value cubePartOf(MatmulOp matmul) {
  Value part = matmul;
  for (Value tile = matmul;
       tile.hasOneUse() && isa<MapOp>(*tile.user_begin());) {
    tile = tile.user_begin()->getResult(0);
    if (Epilogue::match(tile, typeOf(tile).getElementType()))
      part = tile;
  }
  return part;
}

static void explain(const Epilogue &epilogue) {
  SmallVector<StringRef> steps;
  if (epilogue.bias)
    steps.push_back("mmad adds the bias");
  if (epilogue.scale || epilogue.factor)
    steps.push_back("fixpipe scales");
  if (epilogue.relu)
    steps.push_back("fixpipe applies ReLU");
  if (epilogue.offset)
    steps.push_back("fixpipe adds the offset");
  if (steps.empty() && !chipOf(epilogue.matmul).hasFixpipe() &&
      isa<MapOp>(*epilogue.matmul->user_begin()))
    steps.push_back("the vector unit computes it as the sums pass through UB");
  if (!steps.empty())
    emitRemark(epilogue.matmul->getLoc())
        << "fused into the matmul's epilogue: " << llvm::join(steps, ", ");
}

static void split(StatementOp statement) {
  MatmulOp matmul = statement.getMatmul();
  if (!matmul || !cube::planOf(matmul))
    return;
  StatementBuilder builder(matmul);
  Type lhsType = typeInL0(matmul, matmul.getLhs());
  Type rhsType = typeInL0(matmul, matmul.getRhs());
  storeOperand(builder, matmul.getLhsMutable(), lhsType, statement);
  storeOperand(builder, matmul.getRhsMutable(), rhsType, statement);

  if (statement.getAdds())
    return;
  if (cube::planOf(matmul).getSplits() == 1) {
    StatementOp product = statement;
    if (!Epilogue::match(statement.getSource(),
                         statement.getDest().getType().getElementType())) {
      product = builder.store(cubePartOf(matmul));
      emitRemark(statement.getLoc())
          << "the vector cores finish what fixpipe cannot do to the product";
    }
    if (auto epilogue = Epilogue::match(
            product.getSource(), product.getDest().getType().getElementType()))
      explain(*epilogue);
    return;
  }

  // The splits are added up in 32 bits, and rounded afterwards.
  Type type = matmul.getType().getElementType();
  Value sums = builder.alloc(sizesOf(matmul), sumTypeOf(matmul));
  builder.fillWithZero(Access::of(sums));
  StatementOp product = builder.assign(matmul, sums);
  product.setAdds(true);
  product.getSource().setType(
      cast<TileType>(matmul.getType().clone(sumTypeOf(matmul))));
  matmul.replaceAllUsesWith(builder.rounded(sums, type));
  repair(statement);
}

/// Takes a large right operand that must be computed in blocks of columns, so
/// that quantised weights never exist whole as floats.
static void cutIntoColumns(StatementOp statement) {
  constexpr int64_t mostElements = 1 << 22;
  MatmulOp matmul = statement.getMatmul();
  if (!matmul || !cube::planOf(matmul) || !isComputed(matmul.getRhs()) ||
      taskOf(statement))
    return;
  Forms sizes = sizesOf(matmul.getRhs());
  int64_t tile = cube::planOf(matmul).getN()[1];
  int64_t depth = std::max<int64_t>(upperBound(sizes[0]).value_or(1), 1);
  int64_t step = std::max<int64_t>(mostElements / depth / tile, 1) * tile;
  if (upperBound(sizes[1]).value_or(0) <= step)
    return;
  StatementBuilder builder(statement);
  builder.forEachBlock(sizes[1], step,
                       [&](const LinearForm &left, const LinearForm &width) {
                         builder.slice(statement, 1, {left, width});
                       });
  statement.erase();
}

/// In a task, an operand that must be computed from GM is taken a step of K at
/// a time. The vector cores then feed the cube core through a small ring.
static void cutAlongK(StatementOp statement) {
  MatmulOp matmul = statement.getMatmul();
  cube::TaskOp task = taskOf(statement);
  if (!matmul || !task || !cube::planOf(matmul) || readsUnfolded(matmul))
    return;
  auto isStreamed = [&](Value operand) {
    return (isComputed(operand) ||
            typeInL0(matmul, operand) != typeOf(operand).getElementType()) &&
           llvm::none_of(leavesOf(operand), [&](const Node &leaf) {
             return writesTo(task, leaf.tile);
           });
  };
  cube::PlanAttr plan = cube::planOf(matmul);
  LinearForm depth = sizesOf(matmul.getLhs())[1];
  Forms sizes = sizesOf(matmul);
  // Each step would take several tiles of sums through L0C.
  bool isOneTile = provablyAtMost(sizes[0], plan.getM()[1]) &&
                   provablyAtMost(sizes[1], plan.getN()[1]);
  if (!isOneTile || provablyAtMost(depth, 2 * plan.getK()[1]) ||
      llvm::none_of(matmul->getOperands(), isStreamed))
    return;
  StatementBuilder builder(statement);
  Value sums = statement.getAdds() ? Value(statement.getDest())
                                   : builder.alloc(sizes, sumTypeOf(matmul));
  if (!statement.getAdds())
    builder.fillWithZero(Access::of(sums));
  builder.forEachBlock(
      depth, plan.getK()[1],
      [&](const LinearForm &start, const LinearForm &size) {
        Value step = builder.rebuild(
            matmul.getResult(), {[&](Access &access, const Axes &axes) {
              for (auto [own, axis] : llvm::enumerate(axes))
                if (axis == kContracted)
                  access.slice(own, start, size);
            }});
        step.setType(typeOf(step).clone(sumTypeOf(matmul)));
        builder.assign(step, sums, statement).setAdds(true);
        // Nothing comes back from the cube core, so two stages keep both busy.
        if (auto steps =
                dyn_cast<LoopOp>(builder.getInsertionBlock()->getParentOp()))
          steps.setStages(2);
      });
  if (statement.getAdds()) {
    statement.erase();
    return;
  }
  matmul.replaceAllUsesWith(
      builder.rounded(sums, matmul.getType().getElementType()));
  repair(statement);
}

namespace {
struct SplitStatements : impl::SplitStatementsBase<SplitStatements> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), cutIntoColumns);
    llvm::for_each(collect<StatementOp>(getOperation()), cutAlongK);
    llvm::for_each(collect<StatementOp>(getOperation()), split);
  }
};
} // namespace

} // namespace fractile
