//===- CubeDialect.cpp - Registration, buffers and pipes ------------------===//

#include "dialect/cube/Cube.h"

#include "dialect/tile/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace fractile;
using namespace fractile::cube;

#include "dialect/cube/CubeDialect.cpp.inc"
#include "dialect/cube/CubeEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/cube/CubeAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/cube/CubeTypes.cpp.inc"

static ParseResult parseFunction(OpAsmParser &parser,
                                 tile::FunctionAttr &attr) {
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<tile::Function> function = tile::symbolizeFunction(name);
  if (!function)
    return parser.emitError(parser.getNameLoc(), "has no function ") << name;
  attr = tile::FunctionAttr::get(parser.getContext(), *function);
  return success();
}

static void printFunction(OpAsmPrinter &printer, Operation *,
                          tile::FunctionAttr attr) {
  printer << stringifyFunction(attr.getValue());
}

#define GET_OP_CLASSES
#include "dialect/cube/CubeOps.cpp.inc"

using runtime::cube::kBlockBytes;
using runtime::cube::kFractalRows;

void CubeDialect::initialize() {
  addAttributes<PlanAttr>();
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "dialect/cube/CubeOps.cpp.inc"
      >();
}

LogicalResult PlanAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int64_t> m, ArrayRef<int64_t> k,
                               ArrayRef<int64_t> n, int64_t splits, bool, bool,
                               bool, ArrayRef<int64_t> image) {
  if (!image.empty() && (image.size() != 5 || std::ranges::min(image) < 1))
    return emitError() << "a tile of an image has five positive sizes";
  if (splits < 1)
    return emitError() << "K is in at least one split";
  return tile::CubeTilesAttr::verify(emitError, m, k, n, false, false);
}

tile::IndexLimits PhaseOp::getLimits(unsigned) { return {getCores()}; }

bool PhaseOp::runsOnDevice() { return true; }

tile::IndexLimits OnOp::getLimits(unsigned) { return {getCores()}; }

Type BufferType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t, 2> shape;
  Type element;
  StringRef name;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || parser.parseComma() ||
      parser.parseKeyword(&name) || parser.parseGreater())
    return {};
  std::optional<Space> space = symbolizeSpace(name);
  if (shape.size() != 2 || !space || space == Space::GM) {
    parser.emitError(
        loc,
        "a buffer has two axes, and is in l1, l0a, l0b, l0c, ub, bt or fb");
    return {};
  }
  return parser.getChecked<BufferType>(loc, parser.getContext(), shape[0],
                                       shape[1], element, *space);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<' << getRows() << 'x' << getColumns() << 'x' << getElementType()
          << ", " << stringifySpace(getSpace()) << '>';
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t rows, int64_t columns, Type element,
                                 Space space) {
  constexpr int64_t longest = 1 << 24;
  bool holdsSums = space == Space::L0C || space == Space::BT;
  bool fits = space == Space::UB || element.isF32() ||
              (holdsSums ? element.isSignlessInteger(32)
                         : space != Space::FB && (isa<FloatType>(element) ||
                                                  element.isInteger(8)));
  if (!tile::TileType::isValidElementType(element) || !fits)
    return emitError() << stringifySpace(space) << " cannot hold " << element;
  auto [height, width] = fractalOf(space, element);
  if (rows < 1 || columns < 1 || rows % height != 0 || columns % width != 0 ||
      std::max(rows, columns) > longest)
    return emitError() << "a buffer in " << stringifySpace(space)
                       << " holds whole " << height << " x " << width
                       << " fractals";
  return success();
}

int64_t BufferType::getAlignment() const {
  return infoOf(getSpace()).alignment;
}

std::array<tile::AxisLayout, 2> BufferType::getLayout() const {
  int64_t k0 = kBlockBytes / getElementBytes();
  switch (getSpace()) {
  case Space::L1:
    return {{{k0}, {getRows() * k0, k0, 1}}};
  case Space::L0A:
    return {{{getColumns() * kFractalRows, kFractalRows, k0},
             {kFractalRows * k0, k0, 1}}};
  case Space::L0B:
    return {{{getColumns() * k0, k0, 1}, {k0}}};
  case Space::L0C:
    return {{{kFractalRows}, {getRows() * kFractalRows, kFractalRows, 1}}};
  default:
    return {{{getColumns()}, {1}}};
  }
}

std::array<int64_t, 2> cube::fractalOf(Space space, Type elementType) {
  return runtime::cube::fractalOf(
      toRuntime(space), runtime::byteSize(tile::toDType(elementType)));
}

bool cube::isMatrix(Type type) {
  auto tile = dyn_cast<tile::TileType>(type);
  return isa<BufferType>(type) || (tile && tile.getRank() == 2);
}

bool cube::isInPhase(Operation *op) {
  return op->getParentOfType<PhaseOp>() || op->getParentOfType<TaskOp>();
}

Value cube::placeOf(Value buffer) {
  Operation *op = buffer.getDefiningOp();
  return isa_and_present<SlotOp, WindowOp>(op) ? placeOf(op->getOperand(0))
                                               : buffer;
}

Space cube::spaceOf(Value matrix) {
  auto buffer = dyn_cast<BufferType>(matrix.getType());
  return buffer ? buffer.getSpace() : Space::GM;
}

Type cube::elementTypeOf(Value matrix) {
  auto buffer = dyn_cast<BufferType>(matrix.getType());
  return buffer ? buffer.getElementType()
                : tile::typeOf(matrix).getElementType();
}

static std::optional<Pipe> pipeOfCopy(Space from, Space to) {
  if (from == Space::GM && to != Space::GM && to != Space::L0C)
    return Pipe::MTE2;
  if (from == Space::L1 &&
      (to == Space::L0A || to == Space::L0B || to == Space::UB))
    return Pipe::MTE1;
  if (from == Space::UB && (to == Space::GM || to == Space::L1))
    return Pipe::MTE3;
  if ((from == Space::UB && (to == Space::UB || to == Space::L0C)) ||
      (from == Space::L0C && to == Space::UB))
    return Pipe::V;
  return std::nullopt;
}

std::optional<Pipe> cube::pipeOf(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Pipe>>(op)
      .Case([](CopyOp copy) {
        return pipeOfCopy(spaceOf(copy.getSource()), spaceOf(copy.getDest()));
      })
      .Case([](UnfoldOp) { return Pipe::MTE1; })
      .Case([](FixpipeOp) { return Pipe::FIX; })
      .Case([](MmadOp) { return Pipe::M; })
      .Case([](FillOp fill) {
        return spaceOf(fill.getDest()) == Space::L0C ? Pipe::M : Pipe::V;
      })
      .Case([](SetCrossFlagOp flag) { return flag.getPipe(); })
      .Case([](WaitCrossFlagOp) { return Pipe::S; })
      .Case<IotaOp, ApplyOp, ReduceOp>([](Operation *) { return Pipe::V; })
      .Case([](SetFlagOp flag) { return flag.getFrom(); })
      .Case([](WaitFlagOp flag) { return flag.getTo(); })
      .Case([](BarrierOp barrier) { return barrier.getPipe(); })
      .Default([](Operation *) { return std::nullopt; });
}
