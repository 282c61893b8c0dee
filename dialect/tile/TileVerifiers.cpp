//===- TileVerifiers.cpp - What makes each op well formed -----------------===//

#include "dialect/tile/Tile.h"
#include "llvm/ADT/StringExtras.h"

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

LogicalResult fractile::tile::verifyLoopBody(Operation *op, unsigned count) {
  Region &body = op->getRegion(0);
  if (body.getNumArguments() != count ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>))
    return op->emitOpError("needs a body with ") << count << " index arguments";
  return success();
}

LogicalResult fractile::tile::verifyProduct(Operation *op, TileType lhs,
                                            TileType rhs, TileType result,
                                            bool isPlanned) {
  int64_t rank = result.getRank();
  if (rank < 2 || lhs.getRank() != rank || rhs.getRank() != rank)
    return op->emitOpError(
        "needs operands and a result of one rank, 2 or more");
  auto fits = [&](TileType operand) {
    Type element = operand.getElementType();
    return holdsFloats(result)
               ? holdsFloats(operand) && operand.getElementBytes() > 1 &&
                     result.getElementBytes() > 1 &&
                     element.isF64() == result.getElementType().isF64()
               : element.isInteger(8) || (isPlanned && element.isInteger());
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

LogicalResult LoopOp::verify() { return verifyLoopBody(*this, 1); }

LogicalResult MatmulOp::verify() {
  TileType lhs = getLhs().getType();
  TileType rhs = getRhs().getType();
  if (failed(verifyProduct(*this, lhs, rhs, getType(), getPlan().has_value())))
    return failure();
  // Nothing checks a result's size at run time, so it cannot claim more than
  // the operands do.
  for (int64_t axis = 0, last = lhs.getRank() - 1; axis <= last; ++axis)
    if (!getType().isDynamicDim(axis) &&
        (axis == last ? rhs : lhs).isDynamicDim(axis))
      return emitOpError("needs '?' on axis ") << axis << " of its result";
  return success();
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
    TileType type = typeOf(input);
    int64_t rank = getType().getRank();
    if (failed(verifyCompatibleShape(type.getShape().take_front(rank),
                                     getType().getShape())))
      return emitOpError("needs inputs of its result's shape");
    scalars.push_back(type.getRank() == rank
                          ? getSignless(type.getElementType())
                          : TileType::get(type.getShape().drop_front(rank),
                                          type.getElementType()));
  }
  if (!llvm::equal(getBody()->getArgumentTypes(), scalars,
                   [](Type own, Type given) {
                     return own == given ||
                            (isa<TileType>(own) &&
                             succeeded(verifyCompatibleShape(own, given)));
                   }))
    return emitOpError("needs a body that takes one element of each input");
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getNumOperands() != 1 ||
      yield.getOperand(0).getType() != getSignless(getType().getElementType()))
    return emitOpError("needs a body that yields one element of its result");
  return success();
}

static bool canGive(Function function, Type operand, Type result) {
  using enum fractile::runtime::FunctionInfo::Form;
  switch (infoOf(function).form) {
  case Plain:
  case Selection:
    break;
  case Comparison:
    return result.isInteger(1);
  case Conversion:
    return TileType::isValidElementType(result);
  case Bitcast:
    return TileType::isValidElementType(result) &&
           result.getIntOrFloatBitWidth() == operand.getIntOrFloatBitWidth();
  }
  return result == operand;
}

LogicalResult fractile::tile::verifyFunction(Operation *op, Function function,
                                             TypeRange inputs, Type result) {
  const runtime::FunctionInfo &info = infoOf(function);
  if (inputs.size() != info.arity)
    return op->emitOpError("needs ")
           << info.arity << " operands for " << stringifyFunction(function);
  Type type = inputs.back();
  bool selects = info.form == runtime::FunctionInfo::Form::Selection;
  if (!TileType::isValidElementType(type) || !info.takes(toDType(type)) ||
      !llvm::all_equal(inputs.drop_front(selects ? 1 : 0)) ||
      (selects && !inputs.front().isInteger(1)))
    return op->emitOpError("cannot take these types for ")
           << stringifyFunction(function);
  if (!canGive(function, type, result))
    return op->emitOpError("cannot give ")
           << result << " from " << stringifyFunction(function);
  return success();
}

LogicalResult ApplyOp::verify() {
  return verifyFunction(*this, getFunction(), getInputs().getTypes(),
                        getType());
}

static bool canAccumulate(Function function, TileType type) {
  return infoOf(function).takes(toDType(type.getElementType())) &&
         (!holdsFloats(type) || type.getElementBytes() >= 4);
}

LogicalResult ScanOp::verify() {
  if ((getFunction() != Function::Add && getFunction() != Function::Mul) ||
      !canAccumulate(getFunction(), getType()))
    return emitOpError("takes add or mul of f32, f64 or integers");
  if (getType() != getSource().getType() ||
      std::cmp_greater_equal(getAxis(), getType().getRank()))
    return emitOpError("needs an axis of its source, and gives that type");
  return success();
}

LogicalResult SortOp::verify() {
  Type element = getType().getElementType();
  if (getType() != getSource().getType() || getType().getRank() == 0 ||
      !(element.isSignlessInteger(32) || element.isSignlessInteger(64)))
    return emitOpError("takes i32 or i64 with an axis, and gives that type");
  return success();
}

LogicalResult DataOp::verify() {
  if (!getType().hasStaticShape() ||
      !llvm::all_of(getDigits(), llvm::isHexDigit) ||
      std::cmp_not_equal(getDigits().size(), 2 * getType().getNumElements() *
                                                 getType().getElementBytes()))
    return emitOpError(
        "needs static sizes, and two hexadecimal digits for each byte");
  return success();
}

LogicalResult PickOp::verify() {
  TileType table = getTable().getType();
  if (std::cmp_not_equal(getIndices().size(), table.getRank()) ||
      getType() != getSignless(table.getElementType()))
    return emitOpError("takes an index for each axis, and gives an element");
  return success();
}

LogicalResult ReduceOp::verify() {
  TileType source = getSource().getType();
  Type element = source.getElementType();
  if (!llvm::is_contained(
          {Function::Add, Function::Mul, Function::Min, Function::Max},
          getFunction()) ||
      !canAccumulate(getFunction(), source))
    return emitOpError("takes add, mul, min or max of f32, f64 or integers");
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

LogicalResult StatementOp::verifyRegions() {
  if (getBody()->empty() || !isa<MoveOp>(getBody()->back()))
    return emitOpError("needs a body that ends in a move");
  if (getDest().getParentBlock() == getBody())
    return emitOpError("cannot write to a tile that it computes");
  ComputedOpInterface core = getCore();
  for (Operation &op : llvm::drop_end(*getBody())) {
    auto computed = dyn_cast<ComputedOpInterface>(op);
    if (!computed || op.use_empty())
      return emitOpError("holds only its move, and what is computed for that");
    if (!computed.isElementwise() && computed != core)
      return emitOpError("has at most one op that is not elementwise");
  }
  if (core && !core.takesEpilogue() &&
      (getSource() != core->getResult(0) ||
       getSource().getType().getElementType() !=
           getDest().getType().getElementType()))
    return emitOpError("must store the result of '")
           << core->getName() << "' as it is";
  for (Operation &op : *getBody())
    for (Value operand : op.getOperands())
      if (operand.getDefiningOp<ComputedOpInterface>() &&
          operand.getParentBlock() != getBody())
        return emitOpError("reads a tile that is computed outside it");
  if (getAdds() && getReduction())
    return emitOpError("cannot add a reduction");
  return success();
}

LogicalResult YieldOp::verify() {
  Operation *parent = (*this)->getParentOp();
  if (isa<MapOp>(parent))
    return success();
  if (!parent
           ->hasTrait<OpTrait::SingleBlockImplicitTerminator<YieldOp>::Impl>())
    return emitOpError("ends only a map or a loop");
  if (getNumOperands() != 0)
    return emitOpError("gives a value only in a map");
  return success();
}
