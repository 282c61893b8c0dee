//===- TileVerifiers.cpp - What makes each op well formed -----------------===//

#include "dialect/tile/Tile.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace fractile::tile;

static bool mayEqual(int64_t a, int64_t b) {
  return a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b);
}

static bool holdsFloats(TileType type) {
  return isa<FloatType>(type.getElementType());
}

static LogicalResult verifyDynamicSizes(Operation *op, TileType type,
                                        ValueRange sizes) {
  if (type.getNumDynamicDims() != sizes.size())
    return op->emitOpError("needs one size for each '?' of its result");
  return success();
}

static LogicalResult verifyIndexArguments(Operation *op, unsigned count) {
  Region &body = op->getRegion(0);
  if (body.getNumArguments() != count ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>))
    return op->emitOpError("needs a body with ") << count << " index arguments";
  return success();
}

static LogicalResult verifyProduct(Operation *op, TileType lhs, TileType rhs,
                                   TileType result) {
  int64_t rank = result.getRank();
  if (rank < 2 || lhs.getRank() != rank || rhs.getRank() != rank)
    return op->emitOpError(
        "needs operands and a result of one rank, 2 or more");
  auto fits = [&](TileType operand) {
    Type element = operand.getElementType();
    // Packs widen integers.
    return holdsFloats(result) ? holdsFloats(operand)
                               : element.isInteger(8) || (op->hasAttr("plan") &&
                                                          element.isInteger());
  };
  Type sum = result.getElementType();
  if (!fits(lhs) || !fits(rhs) ||
      !(holdsFloats(result) || sum.isSignlessInteger(32) ||
        sum.isSignlessInteger(64)))
    return op->emitOpError(
        "takes floats to a float, or 8-bit integers to i32 or i64");
  if (!mayEqual(lhs.getDimSize(rank - 1), rhs.getDimSize(rank - 2)))
    return op->emitOpError("contracts ")
           << lhs.getDimSize(rank - 1) << " columns with "
           << rhs.getDimSize(rank - 2) << " rows";
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t size = result.getDimSize(axis);
    if ((axis != rank - 1 && !mayEqual(size, lhs.getDimSize(axis))) ||
        (axis != rank - 2 && !mayEqual(size, rhs.getDimSize(axis))))
      return op->emitOpError("has operands and a result that differ on axis ")
             << axis;
  }
  return success();
}

LogicalResult ViewOp::verify() {
  TileType source = getSource().getType();
  TileType result = getType();
  if (failed(verifyListOfOperandsOrIntegers(*this, "offset", source.getRank(),
                                            getStaticOffsets(),
                                            getOffsets())) ||
      failed(verifyListOfOperandsOrIntegers(*this, "size", result.getRank(),
                                            getStaticSizes(), getSizes())))
    return failure();
  if (result.getShape() != getStaticSizes() ||
      result.getElementType() != source.getElementType())
    return emitOpError("must give its sizes and its source's element type");

  AffineMap map = getMap().value_or(
      AffineMap::getMultiDimIdentityMap(result.getRank(), getContext()));
  if (map.getNumDims() != result.getRank() || map.getNumSymbols() != 0 ||
      map.getNumResults() != source.getRank())
    return emitOpError("needs a map from its ")
           << result.getRank() << " axes to the source's " << source.getRank();

  llvm::SmallBitVector walked(result.getRank());
  for (unsigned axis = 0; axis < source.getRank(); ++axis) {
    Walk walk = getWalk(axis);
    if (walk.moves() ? walked[walk.axis] : map.getResult(axis) != 0)
      return emitOpError("needs each map result to be 0 or a multiple of an "
                         "axis that no other result uses");
    if (walk.step < -kMaxElements || walk.step > kMaxElements)
      return emitOpError("has a step beyond 2^56");
    if (walk.moves())
      walked.set(walk.axis);
  }
  return success();
}

LogicalResult ReshapeOp::verify() {
  TileType source = getSource().getType();
  if (source.getElementType() != getType().getElementType() ||
      (source.hasStaticShape() && getType().hasStaticShape() &&
       source.getNumElements() != getType().getNumElements()))
    return emitOpError("must keep the type and the number of its elements");
  return verifyDynamicSizes(*this, getType(), getSizes());
}

LogicalResult UnfoldOp::verify() {
  TileType source = getSource().getType();
  int64_t digits = std::ssize(getStaticCounts());
  if (failed(verifyListOfOperandsOrIntegers(*this, "offset", source.getRank(),
                                            getStaticOffsets(),
                                            getOffsets())) ||
      failed(verifyListOfOperandsOrIntegers(*this, "digit", digits,
                                            getStaticCounts(), getCounts())))
    return failure();
  if (source.getElementType() != getType().getElementType())
    return emitOpError("must keep its source's element type");
  auto within = [](int64_t least, int64_t most) {
    return [=](int64_t number) { return number >= least && number <= most; };
  };
  if (std::ssize(getGroups()) != getType().getRank() ||
      !llvm::all_of(getGroups(), within(0, digits)) ||
      llvm::sum_of(getGroups()) != digits)
    return emitOpError("needs a group for each axis, and each digit in one");
  if (std::ssize(getAlong()) != digits || std::ssize(getSteps()) != digits ||
      !llvm::all_of(getAlong(), within(0, source.getRank() - 1)))
    return emitOpError("needs a step and an axis of the source for each digit");
  for (ArrayRef<int64_t> numbers :
       {getStaticOffsets(), getStaticCounts(), getSteps()})
    if (!llvm::all_of(llvm::make_filter_range(numbers, ShapedType::isStatic),
                      within(-kMaxElements, kMaxElements)) ||
        ShapedType::isDynamicShape(getSteps()))
      return emitOpError("has an offset, a digit or a step beyond 2^56");
  return verifyDynamicSizes(*this, getType(), getSizes());
}

LogicalResult LoopOp::verify() { return verifyIndexArguments(*this, 1); }

LogicalResult ParallelOp::verify() { return verifyIndexArguments(*this, 4); }

LogicalResult MatmulOp::verify() {
  TileType lhs = getLhs().getType();
  TileType rhs = getRhs().getType();
  if (failed(verifyProduct(*this, lhs, rhs, getType())))
    return failure();
  // Nothing checks a result's size at run time, so it cannot claim more than
  // the operands do.
  for (int64_t axis = 0, last = lhs.getRank() - 1; axis <= last; ++axis)
    if (!getType().isDynamicDim(axis) &&
        (axis == last ? rhs : lhs).isDynamicDim(axis))
      return emitOpError("needs '?' on axis ") << axis << " of its result";
  return success();
}

LogicalResult MmaOp::verify() {
  TileType acc = getAcc().getType();
  if (acc.getRank() != 2 || acc.getElementBytes() != 4)
    return emitOpError("needs a matrix of 32-bit sums to accumulate into");
  if (!llvm::all_of(getUpcoming(), [](Value tile) {
        return typeOf(tile).getRank() == 2 && typeOf(tile).hasStaticShape();
      }))
    return emitOpError("prefetches only matrices of static shape");
  return verifyProduct(*this, getLhs().getType(), getRhs().getType(), acc);
}

LogicalResult MoveOp::verify() {
  TileType source = getSource().getType();
  TileType dest = getDest().getType();
  if (failed(verifyCompatibleShape(source.getShape(), dest.getShape())))
    return emitOpError("needs a source and a destination of one shape");
  if (holdsFloats(source) != holdsFloats(dest))
    return emitOpError("cannot convert between floats and integers");
  return success();
}

LogicalResult MapOp::verifyRegions() {
  if (failed(verifyDynamicSizes(*this, getType(), getSizes())))
    return failure();
  SmallVector<Type> scalars;
  for (Value input : getInputs()) {
    if (failed(verifyCompatibleShape(typeOf(input).getShape(),
                                     getType().getShape())))
      return emitOpError("needs inputs of its result's shape");
    scalars.push_back(getSignless(typeOf(input).getElementType()));
  }
  if (!llvm::equal(getBody()->getArgumentTypes(), scalars))
    return emitOpError("needs a body that takes one element of each input");
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getNumOperands() != 1 ||
      yield.getOperand(0).getType() != getSignless(getType().getElementType()))
    return emitOpError("needs a body that yields one element of its result");
  return success();
}

static size_t arityOf(Function function) {
  if (function == Function::Select)
    return 3;
  bool isBinary = function <= Function::Max || function == Function::Div ||
                  (function >= Function::And && function <= Function::Le);
  return isBinary ? 2 : 1;
}

static bool takes(Function function, Type type) {
  if (function >= Function::Div && function <= Function::Trunc)
    return isa<FloatType>(type);
  if (function >= Function::And && function <= Function::Shr &&
      !type.isInteger())
    return false;
  return !type.isInteger(1) ||
         llvm::is_contained({Function::Min, Function::Max, Function::And,
                             Function::Or, Function::Xor},
                            function) ||
         (function >= Function::Eq && function != Function::Bitcast);
}

LogicalResult fractile::tile::verifyFunction(Operation *op, Function function,
                                             TypeRange inputs, Type result) {
  if (inputs.size() != arityOf(function))
    return op->emitOpError("needs ") << arityOf(function) << " operands for "
                                     << stringifyFunction(function);
  Type type = inputs.back();
  bool selects = function == Function::Select;
  if (!TileType::isValidElementType(type) || !takes(function, type) ||
      !llvm::all_equal(inputs.drop_front(selects ? 1 : 0)) ||
      (selects && !inputs.front().isInteger(1)))
    return op->emitOpError("cannot take these types for ")
           << stringifyFunction(function);
  bool fits = result == type;
  if (function >= Function::Eq && function <= Function::Le)
    fits = result.isInteger(1);
  else if (function >= Function::Convert)
    fits = TileType::isValidElementType(result) &&
           (function == Function::Convert ||
            result.getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth());
  if (!fits)
    return op->emitOpError("cannot give ")
           << result << " from " << stringifyFunction(function);
  return success();
}

LogicalResult ApplyOp::verify() {
  return verifyFunction(*this, getFunction(), getInputs().getTypes(),
                        getType());
}

LogicalResult ReduceOp::verify() {
  TileType source = getSource().getType();
  Type element = source.getElementType();
  if (!llvm::is_contained({Function::Add, Function::Min, Function::Max},
                          getFunction()) ||
      !takes(getFunction(), element) ||
      (holdsFloats(source) && !element.isF32()))
    return emitOpError("takes add, min or max of f32 or of integers");
  SmallVector<int64_t> shape(source.getShape());
  int64_t least = 0;
  for (int64_t axis : getAxes()) {
    if (axis < least || axis >= source.getRank())
      return emitOpError("needs rising axes of its source");
    least = axis + 1;
    shape[axis] = 1;
  }
  if (least == 0 || getType() != TileType::get(shape, element))
    return emitOpError(
        "must give its source's type, with 1 on one axis or more");
  return success();
}

LogicalResult IotaOp::verify() {
  if (getType().getShape() != ArrayRef(ShapedType::kDynamic) ||
      !getType().getElementType().isSignlessInteger(64) ||
      !llvm::all_of((*this)->getUsers(), llvm::IsaPred<ViewOp>))
    return emitOpError("gives <?xi64>, for views alone");
  return success();
}

LogicalResult DimOp::verify() {
  TileType type = getBuffer().getType();
  if (!isa<BlockArgument>(getBuffer()) ||
      getAxis() >= static_cast<uint64_t>(type.getRank()) ||
      !type.isDynamicDim(getAxis()))
    return emitOpError("needs a '?' axis of an argument");
  return success();
}

LogicalResult LoadOp::verify() {
  TileType source = getSource().getType();
  if (source.getRank() != 0 ||
      getType() != getSignless(source.getElementType()))
    return emitOpError("gives the element of a tile without axes");
  return success();
}

LogicalResult AllocOp::verify() {
  if (failed(verifyDynamicSizes(*this, getType(), getSizes())))
    return failure();
  if (getStorage() && (getLayout() || std::ssize(getStorage()->getOrder()) !=
                                          getType().getRank()))
    return emitOpError("needs a storage of its own rank, and then no layout");
  if (!getLayout())
    return success();
  if (!getType().hasStaticShape() ||
      llvm::any_of(getLayout()->getAxes(), [](const AxisLayout &axis) {
        return axis.stride < 0 || axis.inner < 0;
      }))
    return emitOpError("with a layout needs static sizes and strides");
  return verifyLayout([&] { return emitOpError(); }, *getLayout(), getType());
}

LogicalResult CheckOp::verify() {
  if (getValues().size() > 2)
    return emitOpError("shows at most two values");
  return success();
}

LogicalResult YieldOp::verify() {
  if (getNumOperands() != 0 && !isa<MapOp>((*this)->getParentOp()))
    return emitOpError("gives a value only in a map");
  return success();
}
