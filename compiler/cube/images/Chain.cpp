//===- Chain.cpp - Convolutions that can hand their images on in L1 -------===//

#include "compiler/cube/images/Chain.h"

#include "compiler/cube/Chips.h"
#include "compiler/cube/lower/Epilogue.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

bool Layer::narrow(IndexBuilder &builder, IndexMap &map, const Axes &axes,
                   const LinearForm &image, const Span &rows) const {
  for (auto [own, axis] : llvm::enumerate(axes)) {
    if (std::cmp_equal(axis, pixelAxis) &&
        !map.narrow(builder, own, {height, width}, {{rows, {0, width}}}))
      return false;
    if (imageAxis && std::cmp_equal(axis, *imageAxis) &&
        !map.narrow(builder, own, {map.axes[own].size, 1},
                    {{{image, 1}, {0, 1}}}))
      return false;
  }
  return true;
}

/// Whether all its tiles can be cut into rows, and none would have later passes
/// take the pixels by columns.
static bool goesByRows(IndexBuilder &builder, const Layer &layer) {
  StatementOp statement = layer.statement;
  return !statement.getAdds() && !mayOverflow(statement.getMatmul()) &&
         llvm::all_of(memoryOf(statement), [&](const Node &node) {
           IndexMap map(builder, Access::of(node.tile));
           if (!layer.narrow(builder, map, node.axes, 0, {0, layer.height}))
             return false;
           const auto *own = llvm::find(node.axes, layer.pixelAxis);
           ArrayRef<Digit> digits =
               own == node.axes.end()
                   ? ArrayRef<Digit>()
                   : map.axes[own - node.axes.begin()].digits;
           return digits.size() < 2 || !digits[0].walk.moves() ||
                  map.seenBy(digits[0]).pitchAlong(0) >=
                      map.seenBy(digits[1]).pitchAlong(0);
         });
}

/// Whether the digits are just these axes of the source, each whole.
static bool areWhole(const IndexMap &map, ArrayRef<Digit> digits,
                     ArrayRef<int> axes) {
  return llvm::equal(digits, axes, [&](const Digit &digit, int axis) {
    return digit.walk.axis == axis && digit.walk.step == 1 &&
           digit.count == map.source.sizes[axis] && map.offsets[axis] == 0 &&
           map.digitsAlong(axis) == 1;
  });
}

/// The layer in which `map` has two digits of pixels on that axis, and at most
/// the images before its matrix.
static std::optional<Layer> layerOf(IndexBuilder &builder,
                                    StatementOp statement, const IndexMap &map,
                                    unsigned pixelAxis) {
  ArrayRef<Digit> pixels = map.axes[pixelAxis].digits;
  if (pixels.size() != 2 || llvm::any_of(pixels, [](const Digit &digit) {
        return !digit.count.asConstant() || digit.walk.step < 1;
      }))
    return std::nullopt;
  Layer layer{statement, std::nullopt, pixelAxis,
              pixels[0].count.constantTerm(), pixels[1].count.constantTerm()};
  for (auto [number, axis] : llvm::enumerate(ArrayRef(map.axes).drop_back(2))) {
    if (axis.size == 1)
      continue;
    if (layer.imageAxis || axis.digits.size() != 1 ||
        !areWhole(map, axis.digits, axis.digits.front().walk.axis))
      return std::nullopt;
    layer.imageAxis = number;
  }
  return goesByRows(builder, layer) ? std::optional(layer) : std::nullopt;
}

/// Whether the product can be computed with its pixels on M.
static bool putsPixelsFirst(TileBuilder &builder, const Layer &layer) {
  MatmulOp matmul = StatementOp(layer.statement).getMatmul();
  Value pixels = matmul->getOperand(layer.side());
  Value other = matmul->getOperand(1 - layer.side());
  if (!canMultiply(chipOf(matmul), typeInL0(matmul, pixels),
                   typeInL0(matmul, other)) ||
      typeInL0(matmul, pixels) != typeOf(pixels).getElementType())
    return false;
  if (std::optional<WindowedOperand> windows =
          WindowedOperand::of(builder, matmul))
    return windows->side == layer.side() && windows->image.pixelAxis == 0;
  return !matmul.getCubeTiles() &&
         isAddressable(builder, firstMatrixOf(matmul, 0)) &&
         isAddressable(builder, firstMatrixOf(matmul, 1));
}

/// K must be the whole channels, and at most one digit of taps along each side
/// of the plane.
static bool readDepth(Link &link, ArrayRef<Digit> depth) {
  for (const Digit &digit : depth) {
    bool isRow = digit.walk.axis == link.rowAxis;
    ImageShape::Axis &side = link.plane[isRow ? 0 : 1];
    if (!isRow && digit.walk.axis != link.columnAxis) {
      if (std::exchange(link.channelAxis, digit.walk.axis) >= 0 ||
          !areWhole(link.read, digit, digit.walk.axis))
        return false;
    } else if (!digit.count.asConstant() ||
               std::exchange(side.taps, digit.count.constantTerm()) != 1) {
      return false;
    } else {
      side.tapStep = digit.walk.step;
    }
  }
  return link.channelAxis >= 0 &&
         link.read.source.sizes[link.channelAxis].asConstant() > 1 &&
         link.plane[1].taps <= link.plane[1].pixels &&
         link.read.offsets[link.rowAxis].asConstant();
}

static std::optional<Link> linkAt(TileBuilder &builder, StatementOp reader,
                                  unsigned side) {
  Value operand = reader.getMatmul()->getOperand(side);
  auto tile = rootOf(operand).getDefiningOp<AllocOp>();
  if (!tile || tile.getResultNumber() ||
      placeAskedFor(tile).value_or(cube::Space::L1) != cube::Space::L1 ||
      tile->getBlock() != reader->getBlock())
    return std::nullopt;
  Users users(tile);
  if (usersOf(tile).size() != 2 || users.writers.size() != 1 ||
      users.readers.size() != 1)
    return std::nullopt;
  StatementOp writer = users.writers.front();
  if (!writer.getMatmul() || writer->getBlock() != reader->getBlock() ||
      !writer->isBeforeInBlock(reader) ||
      rootOf(reader.getMatmul()->getOperand(1 - side)) == tile)
    return std::nullopt;
  std::optional<IndexMap> read = mapOntoRoot(builder, operand);
  std::optional<IndexMap> written = mapOntoRoot(builder, writer.getDest());
  if (!read || !written)
    return std::nullopt;

  unsigned matrix = read->axes.size() - 2;
  std::optional<Layer> second = layerOf(builder, reader, *read, matrix + side);
  unsigned last = written->axes.size() - 1;
  unsigned pixelAxis = written->axes[last].digits.size() == 2 ? last : last - 1;
  std::optional<Layer> first = layerOf(builder, writer, *written, pixelAxis);
  if (!first || !second || !putsPixelsFirst(builder, *first) ||
      !putsPixelsFirst(builder, *second))
    return std::nullopt;
  ArrayRef<Digit> pixels = read->axes[second->pixelAxis].digits;
  Link link{tile,
            *first,
            *second,
            *written,
            *read,
            pixels[0].walk.axis,
            pixels[1].walk.axis,
            -1,
            {{{second->height, pixels[0].walk.step},
              {second->width, pixels[1].walk.step}}}};
  // Any other axis of the tile is the images', or has one element.
  auto isTaken = [&](int axis) {
    return llvm::is_contained({link.rowAxis, link.columnAxis, link.channelAxis},
                              axis) ||
           (read->source.sizes[axis] == 1
                ? read->offsets[axis] == 0
                : read->digitsAlong(axis) == 1 &&
                      written->digitsAlong(axis) == 1);
  };
  bool fits =
      link.rowAxis != link.columnAxis &&
      readDepth(link, read->axes[matrix + 1 - side].digits) &&
      areWhole(*written, written->axes[pixelAxis].digits,
               {link.rowAxis, link.columnAxis}) &&
      areWhole(*written, written->axes[2 * last - 1 - pixelAxis].digits,
               link.channelAxis) &&
      llvm::all_of(llvm::seq<int>(static_cast<int>(read->source.rank())),
                   isTaken);
  return fits ? std::optional(link) : std::nullopt;
}

std::optional<Link> Link::find(StatementOp reader) {
  TileBuilder builder(reader);
  std::optional<Link> link = linkAt(builder, reader, 1);
  return link ? link : linkAt(builder, reader, 0);
}

int64_t Link::mostRowsFor(int64_t rows) const {
  return std::min((rows - 1) * plane[0].step +
                      (plane[0].taps - 1) * std::abs(plane[0].tapStep) + 1,
                  writer.height);
}

Span Link::rowsFor(NestBuilder &builder, const Span &rows, int64_t most) const {
  if (isPointwise())
    return rows;
  int64_t reach = (plane[0].taps - 1) * plane[0].tapStep;
  LinearForm origin = read.offsets[rowAxis] + rows.offset * plane[0].step;
  auto inside = [&](const LinearForm &row) {
    return builder.min(builder.max(row, 0), writer.height);
  };
  LinearForm first = inside(origin + std::min<int64_t>(reach, 0));
  LinearForm end = inside(origin + (rows.size - 1) * plane[0].step +
                          std::max<int64_t>(reach, 0) + 1);
  return {first, builder.capped(builder.max(end - first, 0), most)};
}

bool Link::endsOnCube() const {
  StatementOp statement = writer.statement;
  return Epilogue::match(statement.getSource(),
                         statement.getDest().getType().getElementType(),
                         /*isTransposed=*/writer.side() == 1)
      .has_value();
}

bool Link::isPointwise() const {
  return areWhole(read, read.axes[reader.pixelAxis].digits,
                  {rowAxis, columnAxis});
}

} // namespace fractile
