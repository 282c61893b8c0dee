//===- Layouts.cpp - Puts a convolution's tiles in the orders that the cube
// loads fast ===//

#include "compiler/cube/images/Layouts.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/images/Operands.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// Fewer are loaded about as fast one by one.
constexpr int64_t kLeastChannels = 8;

static bool isOnChip(Value tile) {
  return placeAskedFor(tile).value_or(cube::Space::GM) != cube::Space::GM;
}

/// The outermost loop around the statement, or else the statement.
static Operation *outermostOf(StatementOp statement) {
  Operation *outer = statement;
  while (auto loop = outer->getParentOfType<LoopOp>())
    outer = loop;
  return outer;
}

/// Whether a copy that is made ahead of the statement's loops serves all their
/// iterations.
static bool isFixed(const Access &access, StatementOp statement) {
  Operation *outer = outermostOf(statement);
  if (isOnChip(access.root) || isComputed(access.root))
    return false;
  return outer == statement ||
         (isWhole(access.root) && !isDefinedIn(access.root, outer) &&
          !writesTo(outer, access.root) &&
          llvm::all_of(
              access.coordinates,
              [](const Access::Coordinate &own) { return own.offset == 0; }) &&
          llvm::all_of(access.sizes, [&](const LinearForm &size) {
            return size.isInvariantIn(outer);
          }));
}

/// A copy in blocks of channels. Within a block's channels, `last` is the axis
/// that lies closest.
static Access copyInBlocks(StatementBuilder &builder, const Access &access,
                           Type type, unsigned channels,
                           std::optional<unsigned> last) {
  AllocOp copy = builder.alloc(access.sizes, type);
  auto order = llvm::to_vector(llvm::seq<int64_t>(access.rank()));
  if (last)
    std::ranges::rotate(order.begin() + *last, order.begin() + *last + 1,
                        order.end());
  SmallVector<int64_t> blocks(order.size(), 1);
  blocks[channels] =
      runtime::cube::kBlockBytes / copy.getType().getElementBytes();
  copy.setStorageAttr(storageOf(copy).with(order, blocks));
  builder.assign(builder.view(access), copy);
  return Access::of(copy);
}

static void layOutSource(StatementOp statement,
                         const WindowedOperand &windows) {
  MatmulOp matmul = statement.getMatmul();
  OpOperand &operand = matmul->getOpOperand(windows.side);
  StatementBuilder builder(statement);
  IndexMap map(builder, Access::of(operand.get()));
  const Digit &channel = windows.image.channel();
  // In a loop, the windows may be those of a part that varies.
  bool isInLoop = outermostOf(statement) != statement;
  Access copied = isInLoop ? Access::of(map.source.root) : map.source;
  std::optional<unsigned> axis =
      isInLoop ? map.source.rootAxisOf(channel.walk.axis) : channel.walk.axis;
  if (!axis || map.seenBy(channel).pitchAlong(0) <= map.source.elementBytes() ||
      !isFixed(copied, statement))
    return;
  StatementBuilder ahead(outermostOf(statement));
  ahead.setLoc(matmul.getLoc());
  Access copy = copyInBlocks(ahead, copied, typeInL0(matmul, operand.get()),
                             *axis, std::nullopt);
  if (isInLoop)
    map.source.root = copy.root;
  else
    map.source = copy;
  operand.set(builder.view(map.build(builder)));
  emitRemark(matmul.getLoc(),
             "the image is first copied with its channels in blocks; NC1HWC0 "
             "or channels-last would spare that");
}

/// The filter, with K as its digits before the channel, the channel, and those
/// after it.
static std::optional<Access> splitAtChannel(StatementBuilder &builder,
                                            Access filter, unsigned depth,
                                            const Image::Side &side) {
  Forms counts{1, side.length(), 1};
  for (auto [digit, count] : llvm::enumerate(side.counts))
    if (LinearForm &own = counts[digit < side.free ? 0 : 2]; digit != side.free)
      own = builder.multiply(own, count);
  if (!filter.isUnfolded()) {
    Forms shape = filter.sizes;
    shape.insert(shape.erase(shape.begin() + depth), counts.begin(),
                 counts.end());
    return reshapeInPlace(builder, filter, shape);
  }
  IndexMap parts(builder, filter);
  if (!parts.split(depth, counts))
    return std::nullopt;
  filter = parts.build(builder);
  return filter.isUnfolded() ? std::nullopt : std::optional(filter);
}

static void layOutFilter(StatementOp statement,
                         const WindowedOperand &windows) {
  MatmulOp matmul = statement.getMatmul();
  OpOperand &operand = matmul->getOpOperand(1 - windows.side);
  Access whole = Access::of(operand.get());
  if (!isFixed(whole, statement))
    return;
  StatementBuilder builder(outermostOf(statement));
  builder.setLoc(matmul.getLoc());
  Access once = whole;
  for (auto [axis, size] :
       llvm::enumerate(MutableArrayRef(once.sizes).drop_back(2)))
    if (IndexMap(builder, whole).isBroadcast(axis))
      size = 1;
  unsigned depth = whole.rank() - 2 + windows.side;
  std::optional<Access> parts =
      whole.rank() + 2 <= kMaxRank
          ? splitAtChannel(builder, once, depth, windows.image.sides[1])
          : std::nullopt;
  if (!parts || parts->layoutAlong(depth + 1).isBlocked())
    return;
  IndexMap map(builder,
               copyInBlocks(builder, *parts, typeInL0(matmul, operand.get()),
                            depth + 1,
                            windows.side == 1 ? depth - 1 : depth + 3));
  bool isJoined = map.reshape(once.sizes);
  ensure(isJoined, "parts join again");
  Access copy = map.build(builder);
  for (auto [axis, size] : llvm::enumerate(whole.sizes))
    if (std::optional<unsigned> own = copy.rootAxisOf(axis);
        std::exchange(copy.sizes[axis], size) != size && own)
      copy.coordinates[*own].walk = {};
  operand.set(StatementBuilder(statement).view(copy));
  emitRemark(
      matmul.getLoc(),
      "the filter is first copied into fractals; FRACTAL_Z would spare that");
}

static void layOutDest(StatementOp statement, unsigned channels) {
  Value dest = statement.getDest();
  Access access = Access::of(dest);
  if (statement.getAdds() || isOnChip(dest) ||
      access.pitchAlong(channels) <= access.elementBytes() ||
      provablyAtMost(access.sizes[channels], kLeastChannels - 1))
    return;
  StatementBuilder builder(statement);
  AllocOp turned = builder.alloc(access.sizes, access.elementType());
  auto order = llvm::to_vector(llvm::seq<int64_t>(access.rank()));
  std::swap(order[channels], order.back());
  turned.setStorageAttr(
      storageOf(turned).with(order, storageOf(turned).getBlocks()));
  statement.getMove().getDestMutable().set(turned);
  builder.setInsertionPointAfter(statement);
  builder.assign(turned, dest);
}

void layOutConvolution(StatementOp statement, bool keepsSource,
                       bool keepsDest) {
  MatmulOp matmul = statement.getMatmul();
  TileBuilder builder(statement);
  std::optional<WindowedOperand> windows = WindowedOperand::of(builder, matmul);
  if (!windows)
    return;
  bool isForward = windows->image.pixelAxis == 0;
  const Digit &channel = windows->image.channel();
  if (channel.walk.step == 1 &&
      !provablyAtMost(channel.count, kLeastChannels - 1)) {
    if (!keepsSource)
      layOutSource(statement, *windows);
    if (isForward)
      layOutFilter(statement, *windows);
  }
  // Without fixpipe, the vector unit turns the sums on their way out.
  if (isForward && !keepsDest && chipOf(statement).hasFixpipe())
    layOutDest(statement, matmul.getType().getRank() - 1 - windows->side);
}

} // namespace fractile
