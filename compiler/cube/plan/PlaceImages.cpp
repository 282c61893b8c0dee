//===- PlaceImages.cpp - Readies unfolds for the cube ---------------------===//
//
// Needs statements with two axes. Guarantees that a matmul's only operand that
// no window describes is an `Image` on the left, whose runs the other operand
// and the destination can follow. What cannot is stored first.
//
//   out = w @ windows + bias[:, None]   ->   out.T = windows.T @ w.T + bias
//
// A destination that is contiguous along M is a reason to transpose too, since
// fixpipe writes bursts along N. So, for a vector, is a term for each row: the
// chip adds a bias by column.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/plan/Image.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_PLACEIMAGES
#include "compiler/cube/Passes.h.inc"

static bool isOutOfReach(StatementBuilder &builder, Value tile) {
  return !isComputed(tile) && !isAddressable(builder, Access::of(tile));
}

/// Whether the epilogue has a term for each row, and none for each column.
static bool hasTermsByRow(StatementOp statement) {
  std::array<bool, 2> along{};
  for (const Node &leaf : leavesOf(statement.getSource()))
    for (unsigned axis : {0, 1})
      along[axis] |= !leaf.isContracted() &&
                     Access::of(leaf.tile).rootAxisOf(axis).has_value();
  return along[0] && !along[1];
}

static bool shouldTranspose(StatementBuilder &builder, StatementOp statement) {
  MatmulOp matmul = statement.getMatmul();
  Type lhs = typeInL0(matmul, matmul.getLhs());
  Type rhs = typeInL0(matmul, matmul.getRhs());
  if (bool asItIs = canMultiply(chipOf(matmul), lhs, rhs);
      asItIs != canMultiply(chipOf(matmul), rhs, lhs))
    return !asItIs;
  auto need = [&](Value operand) {
    if (!isOutOfReach(builder, operand))
      return 0;
    if (holdsImage(operand))
      return 3;
    return IndexMap(builder, Access::of(operand)).isSelection() ? 1 : 2;
  };
  int left = need(matmul.getLhs());
  int right = need(matmul.getRhs());
  if (left > 0 || right > 0 || matmul.getCubeTiles())
    return right > left;
  Access dest = Access::of(statement.getDest());
  if (provablyAtMost(dest.sizes[0], 1) || provablyAtMost(dest.sizes[1], 1))
    return hasTermsByRow(statement);
  return dest.runAlong(0) > 1 && dest.runAlong(1) == 1;
}

/// Converting the image costs far less than converting its windows.
static void convertSource(StatementBuilder &builder, OpOperand &operand,
                          Type type, StatementOp statement) {
  IndexMap map(builder, Access::of(operand.get()));
  if (map.source.elementType() == type && !map.source.isUnfolded() &&
      !map.source.isIota())
    return;
  // Only the part that the windows take, so that a loop converts each once.
  for (unsigned axis : llvm::seq(map.source.rank()))
    if (map.digitsAlong(axis) == 0 && !map.clips(axis))
      map.source.slice(axis, std::exchange(map.offsets[axis], 0), 1);
  Value copy = builder.alloc(map.source.sizes, type);
  builder.assign(builder.view(map.source), copy, statement);
  map.source = Access::of(copy);
  operand.set(builder.view(map.build(builder)));
}

static void store(StatementBuilder &builder, OpOperand &operand,
                  StatementOp statement) {
  emitRemark(operand.getOwner()->getLoc())
      << "the cube's loads cannot follow an operand, so it is stored first";
  operand.set(builder.copyOf(operand.get(), statement));
}

static void place(StatementOp statement) {
  MatmulOp matmul = statement.getMatmul();
  if (!matmul)
    return;
  if (StatementBuilder builder(statement);
      shouldTranspose(builder, statement)) {
    if (CubeTilesAttr asked = matmul.getCubeTilesAttr())
      matmul.setCubeTilesAttr(CubeTilesAttr::get(
          asked.getContext(), asked.getN(), asked.getK(), asked.getM(),
          asked.getSplitK(), asked.getDoubleBuffer()));
    emitRemark(matmul.getLoc()) << "the matmul is computed transposed";
    statement = builder.transpose(statement);
    matmul = statement.getMatmul();
  }

  StatementBuilder builder(matmul);
  if (isOutOfReach(builder, matmul.getLhs()))
    convertSource(builder, matmul.getLhsMutable(),
                  typeInL0(matmul, matmul.getLhs()), statement);
  std::optional<Image> image = Image::of(builder, matmul.getLhs());
  if (!image && isOutOfReach(builder, matmul.getLhs()))
    store(builder, matmul.getLhsMutable(), statement);
  auto canFollow = [&](Value tile, unsigned side) {
    return !isOutOfReach(builder, tile) ||
           (image && image->sample(builder, tile, 0, side));
  };
  if (!canFollow(matmul.getRhs(), 1))
    store(builder, matmul.getRhsMutable(), statement);
  builder.setInsertionPoint(statement);
  // Without fixpipe, each tile of the epilogue is cut into the image's runs.
  if (image && !chipOf(matmul).hasFixpipe() &&
      llvm::any_of(leavesOf(statement.getSource()), [&](const Node &leaf) {
        return !leaf.isContracted() && !canFollow(leaf.tile, 0);
      }))
    builder.store(matmul);
  else if (!canFollow(statement.getDest(), 0))
    builder.store(statement.getSource());
}

namespace {
struct PlaceImages : impl::PlaceImagesBase<PlaceImages> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), place);
  }
};
} // namespace

} // namespace fractile
