//===- TileAttrs.cpp - The tile type and the attributes -------------------===//

#include "dialect/tile/Tile.h"

#include "dialect/tile/Syntax.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace fractile::tile;

using EmitError = function_ref<InFlightDiagnostic()>;

#include "dialect/tile/TileEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/tile/TileAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/tile/TileTypes.cpp.inc"

void TileDialect::registerAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialect/tile/TileAttrs.cpp.inc"
      >();
  addTypes<TileType>();
}

//===----------------------------------------------------------------------===//
// TileType
//===----------------------------------------------------------------------===//

Type TileType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  if (parser.parseLess() || parser.parseDimensionList(shape) ||
      parser.parseType(element) || parser.parseGreater())
    return {};
  return parser.getChecked<TileType>(loc, parser.getContext(), shape, element);
}

void TileType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << (getShape().empty() ? "" : "x") << getElementType() << '>';
}

std::optional<fractile::runtime::DType> fractile::tile::findDType(Type type) {
  using enum runtime::NumberKind;
  if (type.isSignlessInteger(1))
    return findDType(Bool, 1);
  if (type.isSignlessInteger() || type.isUnsignedInteger())
    return findDType(type.isUnsignedInteger() ? Unsigned : Signed,
                     type.getIntOrFloatBitWidth());
  if (isa<Float8E4M3FNType>(type))
    return findDType(FiniteFloat, 8);
  if (isa<Float8E5M2Type, Float16Type, BFloat16Type, Float32Type, Float64Type>(
          type))
    return findDType(type.isBF16() ? BFloat : Float,
                     type.getIntOrFloatBitWidth());
  return std::nullopt;
}

bool TileType::isValidElementType(Type type) {
  return findDType(type).has_value();
}

LogicalResult TileType::verify(EmitError emitError, ArrayRef<int64_t> shape,
                               Type elementType) {
  if (!isValidElementType(elementType))
    return emitError() << "a tile cannot hold " << elementType;
  if (std::ssize(shape) > kMaxRank)
    return emitError() << "a tile has at most " << kMaxRank << " axes";
  double elements = 1;
  for (int64_t size : llvm::make_filter_range(shape, ShapedType::isStatic)) {
    if (size < 0)
      return emitError() << "a tile's sizes cannot be negative";
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (elements > kMaxElements)
    return emitError() << "a tile has at most 2^56 elements";
  return success();
}

Type fractile::tile::getSignless(Type elementType) {
  if (auto integer = dyn_cast<IntegerType>(elementType))
    return IntegerType::get(integer.getContext(), integer.getWidth());
  return elementType;
}

//===----------------------------------------------------------------------===//
// LayoutAttr
//===----------------------------------------------------------------------===//

static ParseResult parseStride(AsmParser &parser, int64_t &stride) {
  if (failed(parser.parseOptionalQuestion()))
    return parser.parseInteger(stride);
  stride = ShapedType::kDynamic;
  return success();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<AxisLayout> axes;
  auto parseAxis = [&]() -> ParseResult {
    AxisLayout &axis = axes.emplace_back();
    if (failed(parser.parseOptionalLParen()))
      return parseStride(parser, axis.stride);
    return failure(parseStride(parser, axis.stride) || parser.parseComma() ||
                   parser.parseInteger(axis.block) ||
                   parser.parseKeyword("x") ||
                   parser.parseInteger(axis.inner) || parser.parseRParen());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseAxis))
    return {};
  return parser.getChecked<LayoutAttr>(loc, parser.getContext(), axes);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getAxes(), printer, [&](const AxisLayout &axis) {
    std::string stride =
        ShapedType::isDynamic(axis.stride) ? "?" : std::to_string(axis.stride);
    if (axis.isBlocked())
      printer << '(' << stride << ", " << axis.block << " x " << axis.inner
              << ')';
    else
      printer << stride;
  });
  printer << '>';
}

LogicalResult LayoutAttr::verify(EmitError emitError,
                                 ArrayRef<AxisLayout> axes) {
  if (llvm::any_of(axes, [](const AxisLayout &a) { return a.block < 1; }))
    return emitError() << "a block holds at least one element";
  return success();
}

LogicalResult fractile::tile::verifyLayout(EmitError emitError,
                                           LayoutAttr layout, TileType type) {
  if (std::ssize(layout.getAxes()) != type.getRank())
    return emitError() << "the layout has " << layout.getAxes().size()
                       << " axes and the tile has " << type.getRank();
  double span = 0;
  for (auto [axis, size] : llvm::zip_equal(layout.getAxes(), type.getShape())) {
    auto block = static_cast<double>(axis.block);
    span += block * (1 + std::abs(static_cast<double>(axis.inner)));
    if (ShapedType::isStatic(axis.stride) && ShapedType::isStatic(size))
      span += (static_cast<double>(size) / block + 1) *
              std::abs(static_cast<double>(axis.stride));
  }
  if (span > 4.0 * kMaxElements)
    return emitError() << "the layout spans more than the address space";
  return success();
}

//===----------------------------------------------------------------------===//
// StorageAttr
//===----------------------------------------------------------------------===//

LogicalResult StorageAttr::verify(EmitError emitError, ArrayRef<int64_t> order,
                                  ArrayRef<int64_t> blocks, int64_t, bool) {
  constexpr int64_t largestBlock = 1 << 16;
  if (order.size() != blocks.size() || !isPermutationVector(order))
    return emitError()
           << "needs each axis once in its order, and a block for each";
  int64_t elements = 1;
  for (int64_t block : blocks) {
    if (block < 1 || block > largestBlock / elements)
      return emitError() << "a block holds from 1 to 2^16 elements";
    elements *= block;
  }
  return success();
}

StorageAttr StorageAttr::getRowMajor(MLIRContext *context, int64_t rank) {
  constexpr int64_t plainFormat = 2;
  return get(context, llvm::to_vector(llvm::seq(rank)),
             SmallVector<int64_t>(rank, 1), plainFormat, /*turned=*/false);
}

LayoutAttr StorageAttr::getLayout(ArrayRef<int64_t> shape) const {
  SmallVector<AxisLayout> axes(shape.size());
  int64_t stride = 1;
  for (size_t axis :
       llvm::reverse_conditionally(llvm::seq(shape.size()), !getTurned()))
    if (int64_t block = getBlocks()[axis]; block > 1) {
      axes[axis] = {0, block, stride};
      stride *= block;
    }
  for (int64_t axis : llvm::reverse(getOrder())) {
    axes[axis].stride = stride;
    if (ShapedType::isDynamic(stride) || ShapedType::isDynamic(shape[axis]) ||
        llvm::MulOverflow(
            stride,
            llvm::divideCeilSigned(std::max<int64_t>(shape[axis], 1),
                                   axes[axis].block),
            stride))
      stride = ShapedType::kDynamic;
  }
  return LayoutAttr::get(getContext(), axes);
}

//===----------------------------------------------------------------------===//
// Tilings
//===----------------------------------------------------------------------===//

static bool isTileSize(int64_t size) { return size > 0 && size <= INT32_MAX; }

LogicalResult CubeTilesAttr::verify(EmitError emitError, ArrayRef<int64_t> m,
                                    ArrayRef<int64_t> k, ArrayRef<int64_t> n,
                                    bool, bool) {
  for (ArrayRef<int64_t> sizes : {m, k, n})
    if (sizes.size() != 2 || !llvm::all_of(sizes, isTileSize))
      return emitError() << "m, k and n must each be two positive sizes";
  return success();
}
