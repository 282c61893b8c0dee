//===- TileBuilder.cpp - Builds views and trees of tiles ------------------===//

#include "compiler/builders/TileBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Value TileBuilder::view(const Access &access) {
  if (access == Access::of(access.root))
    return access.root;
  SmallVector<OpFoldResult> offsets;
  SmallVector<AffineExpr> walks;
  for (const auto &[offset, walk] : access.coordinates) {
    offsets.push_back(mixed(offset));
    walks.push_back(walk.moves() ? getAffineDimExpr(walk.axis) * walk.step
                                 : getAffineConstantExpr(0));
  }
  SmallVector<OpFoldResult> sizes = llvm::map_to_vector(
      access.sizes, [&](const LinearForm &size) { return mixed(size); });
  return ViewOp::create(*this, access.root, offsets, sizes,
                        AffineMap::get(access.rank(), 0, walks, getContext()),
                        access.padded);
}

Value TileBuilder::corner(Value buffer, const Forms &sizes) {
  Access access = Access::of(buffer);
  access.sizes = sizes;
  return view(access);
}

std::pair<TileType, SmallVector<Value>>
TileBuilder::typeAndSizes(const Forms &sizes, Type elementType) {
  SmallVector<int64_t> shape;
  SmallVector<Value> dynamic;
  for (const LinearForm &size : sizes) {
    shape.push_back(size.asConstant().value_or(ShapedType::kDynamic));
    if (!size.asConstant())
      dynamic.push_back(value(size));
  }
  return {TileType::get(shape, elementType), dynamic};
}

AllocOp TileBuilder::alloc(const Forms &sizes, Type elementType) {
  auto [type, dynamic] = typeAndSizes(sizes, elementType);
  return AllocOp::create(*this, type, dynamic, nullptr, nullptr, nullptr,
                         nullptr);
}

AllocOp TileBuilder::alloc(ArrayRef<int64_t> shape, Type elementType,
                           ArrayRef<AxisLayout> layout) {
  return AllocOp::create(*this, TileType::get(shape, elementType), ValueRange(),
                         LayoutAttr::get(getContext(), layout), nullptr,
                         nullptr, nullptr);
}

Value TileBuilder::map(ValueRange inputs, const Forms &sizes, Type elementType,
                       function_ref<Value(ValueRange)> compute) {
  auto [type, dynamic] = typeAndSizes(sizes, elementType);
  auto op = MapOp::create(*this, type, inputs, dynamic, nullptr);
  InsertionGuard guard(*this);
  Block *body = createBlock(&op.getRegion());
  for (TileType own : llvm::map_range(inputs, typeOf))
    body->addArgument(
        own.getRank() == type.getRank()
            ? getSignless(own.getElementType())
            : TileType::get(own.getShape().drop_front(type.getRank()),
                            own.getElementType()),
        getLoc());
  YieldOp::create(*this, compute(body->getArguments()));
  return op;
}

Value TileBuilder::rounded(Value tile, Type elementType) {
  if (typeOf(tile).getElementType() == elementType)
    return tile;
  return map(tile, sizesOf(tile), elementType, [&](ValueRange element) {
    return arith::TruncFOp::create(*this, elementType, element.front());
  });
}

Value TileBuilder::reduce(ReduceOp like, Value source, ArrayRef<int64_t> axes) {
  SmallVector<int64_t> shape(typeOf(source).getShape());
  for (int64_t axis : axes)
    shape[axis] = 1;
  return ReduceOp::create(*this, like.getLoc(),
                          TileType::get(shape, typeOf(source).getElementType()),
                          like.getFunction(), source, axes,
                          like.getVecTilesAttr());
}

MoveOp TileBuilder::move(Value source, Value dest, MoveOp like) {
  return MoveOp::create(*this, like ? like.getLoc() : getLoc(), source, dest,
                        ValueRange(), like ? like.getVecTilesAttr() : nullptr);
}

MoveOp TileBuilder::store(Value tile) {
  InsertionGuard guard(*this);
  setInsertionPoint(tile.getDefiningOp());
  Value buffer = alloc(sizesOf(tile), typeOf(tile).getElementType());
  tile.replaceAllUsesWith(buffer);
  setInsertionPointAfterValue(tile);
  return move(tile, buffer);
}

Value TileBuilder::copyOf(Value tile, MoveOp like) {
  Value buffer = alloc(sizesOf(tile), typeOf(tile).getElementType());
  move(tile, buffer, like);
  return buffer;
}

Value TileBuilder::zeros(const Forms &sizes, Type elementType) {
  Value zero = constant(getZeroAttr(getSignless(elementType)));
  return map({}, sizes, elementType, [&](ValueRange) { return zero; });
}

void TileBuilder::fillWithZero(const Access &dest) {
  Value target = view(dest);
  move(zeros(dest.sizes, dest.elementType()), target);
}

Value TileBuilder::copyTree(Value tile, const Axes &axes, const Reindexing &how,
                            DenseMap<Value, Value> &copies) {
  if (!isComputed(tile)) {
    Access access = Access::of(tile);
    how.edit(access, axes);
    return view(access);
  }
  Operation *op = tile.getDefiningOp();
  if (isa<MatmulOp>(op) && how.product)
    return how.product;
  if (Value known = copies.lookup(tile))
    return known;
  SmallVector<Value> inputs;
  for (const auto &[input, inputAxes] : inputsOf(op, axes))
    inputs.push_back(copyTree(input, inputAxes, how, copies));
  return copies[tile] = recreate(op, std::move(inputs), axes, how);
}

Value TileBuilder::recreate(Operation *op, SmallVector<Value> inputs,
                            const Axes &axes, const Reindexing &how) {
  Value tile = op->getResult(0);
  auto computed = cast<ComputedOpInterface>(op);
  if (computed.isElementwise()) {
    // It may have no input to take its sizes from.
    Access shape = Access::of(tile);
    how.edit(shape, axes);
    auto [type, dynamic] =
        typeAndSizes(shape.sizes, typeOf(tile).getElementType());
    auto copy = cast<MapOp>(clone(*op));
    copy.getInputsMutable().assign(inputs);
    copy.getSizesMutable().assign(dynamic);
    copy.getResult().setType(type);
    return copy;
  }
  if (how.transposes)
    std::ranges::reverse(inputs);
  auto copy = cast<ComputedOpInterface>(clone(*op));
  copy->setOperands(0, inputs.size(), inputs);
  SmallVector<int64_t> shape(typeOf(inputs.front()).getShape());
  for (auto [axis, size] : llvm::enumerate(shape))
    if (auto along = copy.findInputAlong(axis))
      size = typeOf(along->first).getDimSize(along->second);
    else if (!copy.keepsItsShape())
      size = 1;
  copy->getResult(0).setType(
      TileType::get(shape, typeOf(tile).getElementType()));
  return copy->getResult(0);
}

Value TileBuilder::rebuild(Value tile, const Reindexing &how) {
  DenseMap<Value, Value> copies;
  return copyTree(tile, ownAxes(tile), how, copies);
}

Value TileBuilder::slice(Value tile, ArrayRef<Span> spans, Value product) {
  auto edit = [&](Access &access, const Axes &axes) {
    for (auto [own, axis] : llvm::enumerate(axes))
      if (axis != kContracted)
        access.slice(own, spans[axis].offset, spans[axis].size);
  };
  return rebuild(tile, {.edit = edit, .product = product});
}

} // namespace fractile
