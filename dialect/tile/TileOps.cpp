//===- TileOps.cpp - Builders, accessors and syntax of the ops ------------===//

#include "dialect/tile/Tile.h"

#include "dialect/tile/Syntax.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace fractile;
using namespace fractile::tile;

static ParseResult parseInlineMap(OpAsmParser &parser, AffineMapAttr &attr) {
  AffineMap map;
  if (parser.parseAffineMap(map))
    return failure();
  attr = AffineMapAttr::get(map);
  return success();
}

static void printInlineMap(OpAsmPrinter &printer, Operation *,
                           AffineMapAttr attr) {
  attr.getValue().print(printer.getStream());
}

#define GET_OP_CLASSES
#include "dialect/tile/TileOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Aliases
//===----------------------------------------------------------------------===//

bool tile::isAlias(Operation *op) {
  return isa_and_present<ViewOp, ReshapeOp, UnfoldOp>(op);
}

Value tile::rootOf(Value tile) {
  while (isAlias(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  return tile;
}

bool tile::goesThroughUnfold(Value tile) {
  while (isa_and_present<ViewOp, ReshapeOp>(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  return tile.getDefiningOp<UnfoldOp>();
}

//===----------------------------------------------------------------------===//
// ViewOp
//===----------------------------------------------------------------------===//

void ViewOp::build(OpBuilder &builder, OperationState &state, Value source,
                   ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
                   AffineMap map, bool padded) {
  auto [staticOffsets, dynamicOffsets] = decomposeMixedValues(offsets);
  auto [staticSizes, dynamicSizes] = decomposeMixedValues(sizes);
  build(builder, state,
        TileType::get(staticSizes, typeOf(source).getElementType()), source,
        dynamicOffsets, dynamicSizes, staticOffsets, staticSizes,
        map.isIdentity() ? nullptr : AffineMapAttr::get(map), padded);
}

SmallVector<OpFoldResult> ViewOp::getMixedOffsets() {
  return getMixedValues(getStaticOffsets(), getOffsets(), getContext());
}

SmallVector<OpFoldResult> ViewOp::getMixedSizes() {
  return getMixedValues(getStaticSizes(), getSizes(), getContext());
}

Walk ViewOp::getWalk(unsigned sourceAxis) {
  if (!getMap())
    return {static_cast<int>(sourceAxis), 1};
  AffineExpr expr = getMap()->getResult(sourceAxis);
  int64_t step = 1;
  if (expr.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(expr);
    auto factor = dyn_cast<AffineConstantExpr>(product.getRHS());
    if (!factor)
      return {};
    step = factor.getValue();
    expr = product.getLHS();
  }
  auto dim = dyn_cast<AffineDimExpr>(expr);
  return dim ? Walk{static_cast<int>(dim.getPosition()), step} : Walk{};
}

//===----------------------------------------------------------------------===//
// UnfoldOp
//===----------------------------------------------------------------------===//

SmallVector<OpFoldResult> UnfoldOp::getMixedOffsets() {
  return getMixedValues(getStaticOffsets(), getOffsets(), getContext());
}

SmallVector<OpFoldResult> UnfoldOp::getMixedCounts() {
  return getMixedValues(getStaticCounts(), getCounts(), getContext());
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

TypedAttr ReduceOp::getNeutralElement() {
  return neutralElementOf(getFunction(), getType().getElementType());
}

TypedAttr tile::neutralElementOf(Function function, Type element) {
  Type type = getSignless(element);
  if (Builder builder(type.getContext());
      function == Function::Add || function == Function::Mul)
    return function == Function::Add ? builder.getZeroAttr(type)
                                     : builder.getOneAttr(type);
  bool isMax = function == Function::Max;
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type,
                          APFloat::getInf(real.getFloatSemantics(), isMax));
  unsigned bits = type.getIntOrFloatBitWidth();
  bool isUnsigned = element.isUnsignedInteger() || bits == 1;
  return IntegerAttr::get(type, isMax ? APSInt::getMinValue(bits, isUnsigned)
                                      : APSInt::getMaxValue(bits, isUnsigned));
}

//===----------------------------------------------------------------------===//
// StatementOp
//===----------------------------------------------------------------------===//

ComputedOpInterface StatementOp::getCore() {
  for (ComputedOpInterface op : getOps<ComputedOpInterface>())
    if (!op.isElementwise())
      return op;
  return {};
}

MatmulOp StatementOp::getMatmul() {
  return dyn_cast_if_present<MatmulOp>(getCore().getOperation());
}

ReduceOp StatementOp::getReduction() {
  return dyn_cast_if_present<ReduceOp>(getCore().getOperation());
}

//===----------------------------------------------------------------------===//
// AllocOp
//===----------------------------------------------------------------------===//

void AllocOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Allocate::get(),
                       getOperation()->getOpResult(0));
  // The caller gets a result even if nothing is stored in it.
  if (getResultNumber())
    effects.emplace_back(MemoryEffects::Write::get());
}

//===----------------------------------------------------------------------===//
// LoopOp
//===----------------------------------------------------------------------===//

void YieldOp::build(OpBuilder &, OperationState &) {}

void fractile::tile::addLoopBody(OpBuilder &builder, OperationState &state,
                                 unsigned indices) {
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(state.addRegion());
  for (unsigned i = 0; i < indices; ++i)
    body->addArgument(builder.getIndexType(), state.location);
  YieldOp::create(builder, state.location);
}

void LoopOp::build(OpBuilder &builder, OperationState &state, Value count) {
  state.addOperands(count);
  addLoopBody(builder, state, 1);
}

ParseResult LoopOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  Properties &properties = state.getOrAddProperties<Properties>();
  if (succeeded(parser.parseOptionalKeyword("parallel")))
    properties.parallel = builder.getUnitAttr();
  if (std::string label; succeeded(parser.parseOptionalString(&label)))
    properties.label = builder.getStringAttr(label);

  OpAsmParser::Argument index;
  index.type = builder.getIndexType();
  OpAsmParser::UnresolvedOperand count;
  Region *body = state.addRegion();
  if (parser.parseArgument(index) || parser.parseKeyword("in") ||
      parser.parseOperand(count) ||
      parser.resolveOperand(count, index.type, state.operands) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*body, index))
    return failure();
  ensureTerminator(*body, builder, state.location);
  return success();
}

void LoopOp::print(OpAsmPrinter &printer) {
  if (getParallel())
    printer << " parallel";
  if (getLabel())
    printer << ' ' << getLabelAttr();
  printer << ' ' << getIndex() << " in " << getCount();
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getAttrs(), {getLabelAttrName(), getParallelAttrName()});
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/false);
}

void LoopOp::getAsmBlockArgumentNames(Region &, OpAsmSetValueNameFn setName) {
  setName(getIndex(), getIndexName().value_or("i"));
}
