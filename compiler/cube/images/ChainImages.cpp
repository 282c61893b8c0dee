//===- ChainImages.cpp - Fuses convolutions through L1 --------------------===//
//
// Needs simplified statements. Where one convolution's result is only the next
// one's image, both become one task if that is placed in L1 or the estimates
// gain. An item takes some rows of one image, and computes the rows around them
// that its taps reach. Every convolution also gets its layouts (Layouts.h).
//
//   y = relu(conv(x))          cube.task {
//   z = conv(y)          ->      t = relu(conv(x)[n, :, top - 1 : end + 1])
//                                z[n, :, top:end] = conv(t)
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/images/Chain.h"
#include "compiler/cube/images/Layouts.h"
#include "compiler/cube/plan/CubePlanner.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_CHAINIMAGES
#include "compiler/cube/Passes.h.inc"

/// What the images must leave of L1 for the tiles that stream through.
constexpr int64_t kLeastStreamBytes = 128 << 10;

namespace {

/// Some links, each of whose reader writes the next.
class Chain {
public:
  explicit Chain(ArrayRef<Link> links)
      : links(links), chip(chipOf(links.front().tile)) {
    layers.push_back(links.front().writer);
    for (const Link &link : links)
      layers.push_back(link.reader);
  }

  /// Whether all the layers can run where the last one stands.
  bool canWait() {
    StatementOp last = layers.back().statement;
    return llvm::all_of(ArrayRef(layers).drop_back(), [&](Layer layer) {
      return llvm::none_of(
          leavesOf(layer.statement.getSource()), [&](const Node &leaf) {
            return rootOf(leaf.tile) == rootOf(last.getDest()) ||
                   isWrittenBetween(leaf.tile, layer.statement, last);
          });
    });
  }

  /// The rows of the last result that an item should take, and its estimate; no
  /// rows if none fit.
  std::pair<int64_t, double> chooseRows() {
    std::pair<int64_t, double> best{0, INFINITY};
    int64_t height = layers.back().height;
    for (int64_t rows = height; rows > 0;
         rows = rows == 1
                    ? 0
                    : llvm::divideCeilSigned(
                          height, llvm::divideCeilSigned(height, rows - 1)))
      if (double cycles =
              roomFor(rows) < kLeastStreamBytes ? INFINITY : together(rows);
          cycles < 0.99 * best.second)
        best = {rows, cycles};
    return best;
  }

  double apart() {
    double cycles = 0;
    for (size_t number : llvm::seq(layers.size())) {
      CubeProblem problem = describe(number, layers[number].height);
      problem.repeats = images();
      cycles += estimate(number, problem);
    }
    return cycles;
  }

  LogicalResult refuse() {
    SmallVector<int64_t> rows = rowsOfLayers(1);
    size_t largest = std::ranges::max(
        llvm::to_vector(llvm::seq(links.size())), {},
        [&](size_t number) { return bytesOf(number, rows[number]); });
    const Link &link = links[largest];
    int64_t bytes = bytesOf(largest, rows[largest]);
    return refusePlace(AllocOp(link.tile),
                       {rows[largest], link.writer.width, link.channels()},
                       bytes, roomFor(1) + bytes - kLeastStreamBytes);
  }

  void layOut() {
    for (auto [number, layer] : llvm::enumerate(layers))
      layOutConvolution(layer.statement, /*keepsSource=*/number > 0,
                        /*keepsDest=*/number < links.size());
  }

  void build(int64_t rows) {
    const Layer &last = layers.back();
    NestBuilder builder(last.statement);
    Forms point = builder.openTask(
        {last.imageAxis
             ? sizesOf(StatementOp(last.statement).getDest())[*last.imageAxis]
             : 1,
         llvm::divideCeilSigned(last.height, rows)},
        cube::Unit::Block);
    builder.task->setAttr(kStreamBytesAttr,
                          builder.getI64IntegerAttr(roomFor(rows) / 2));
    SmallVector<int64_t> most = rowsOfLayers(rows);
    SmallVector<Span> spans{builder.blockAt(point[1], rows, last.height)};
    for (size_t number = links.size(); number-- > 0;)
      spans.insert(spans.begin(),
                   links[number].rowsFor(builder, spans.front(), most[number]));

    SmallVector<Value> slices;
    for (auto [link, height] : llvm::zip(links, most)) {
      AllocOp tile = link.tile;
      builder.setLoc(tile.getLoc());
      AllocOp slice =
          builder.alloc({link.positionsFor(height), link.channels()},
                        tile.getType().getElementType());
      slice.setPlaceAttr(tile.getPlaceAttr());
      slice->setAttr(kImageAttr, builder.getUnitAttr());
      slices.push_back(slice);
    }
    for (auto [number, layer] : llvm::enumerate(layers)) {
      builder.setLoc(layer.statement.getLoc());
      auto edit = [&, number = number, &layer = layer](IndexMap &map,
                                                       const Axes &axes) {
        bool isWritten =
            number < links.size() &&
            rootOf(map.source.root) == links[number].read.source.root;
        bool isRead = number > 0 && rootOf(map.source.root) ==
                                        links[number - 1].read.source.root;
        size_t link = isRead ? number - 1 : number;
        if (isWritten || isRead)
          map = isRead ? links[link].read : links[link].written;
        bool isNarrowed =
            layer.narrow(builder, map, axes, point[0], spans[number]);
        if (isWritten || isRead)
          redirect(builder, map, links[link], slices[link], spans[link],
                   isWritten || links[link].isPointwise());
        return isNarrowed;
      };
      StatementOp narrowed = reindex(builder, layer.statement, edit);
      ensure(narrowed != nullptr, "the layers of a link go by rows");
    }
    emitRemark(StatementOp(last.statement).getLoc())
        << layers.size() << " convolutions run as one phase, " << rows
        << " rows of the last one's result at a time";
    for (Layer &layer : layers)
      layer.statement.erase();
    for (const Link &link : links)
      eraseIfUnused(link.tile);
  }

private:
  /// Makes a map onto a link's tile one onto its slice, which has `rows` of one
  /// image.
  static void redirect(NestBuilder &builder, IndexMap &map, const Link &link,
                       Value slice, const Span &rows, bool isMatrix) {
    int64_t width = link.writer.width;
    Forms offsets{map.offsets[link.rowAxis] - rows.offset,
                  map.offsets[link.columnAxis], 0};
    std::array from{link.rowAxis, link.columnAxis, link.channelAxis};
    for (IndexMap::Axis &axis : map.axes)
      for (Digit &digit : axis.digits)
        if (digit.walk.moves())
          digit.walk.axis = static_cast<int>(llvm::find(from, digit.walk.axis) -
                                             from.begin());
    if (!isMatrix) {
      map.source = reshapeInPlace(builder, Access::of(slice),
                                  {typeOf(slice).getDimSize(0) / width, width,
                                   link.channels()})
                       .value();
      map.source.sizes[0] = rows.size;
      map.offsets = offsets;
      return;
    }
    for (IndexMap::Axis &axis : map.axes)
      if (!axis.digits.empty())
        axis.digits = {
            {{axis.digits.back().walk.axis == 2 ? 1 : 0, 1}, axis.size}};
    map.source = Access::of(slice);
    map.offsets = {0, 0};
    map.isInside = true;
  }

  int64_t images() {
    Layer &last = layers.back();
    return last.imageAxis
               ? guessSize(sizesOf(last.statement.getDest())[*last.imageAxis])
               : 1;
  }

  SmallVector<int64_t> rowsOfLayers(int64_t rows) const {
    SmallVector<int64_t> all{rows};
    for (const Link &link : llvm::reverse(links))
      all.insert(all.begin(), link.mostRowsFor(all.front()));
    return all;
  }

  /// Where the vector cores finish a layer, they fill one slot while the cube
  /// core reads another.
  int64_t bytesOf(size_t number, int64_t rows) const {
    const Link &link = links[number];
    cube::BufferType type =
        bufferFor(cube::Space::L1, link.positionsFor(rows), link.channels(),
                  AllocOp(link.tile).getType().getElementType());
    return type ? type.getBytes() * (link.endsOnCube() ? 1 : 2)
                : kMaxElements / 16;
  }

  int64_t roomFor(int64_t rows) const {
    int64_t room = chip.bytes[toRuntime(cube::Space::L1)];
    for (auto [number, own] :
         llvm::zip(llvm::seq(links.size()), rowsOfLayers(rows)))
      room -= bytesOf(number, own);
    return room;
  }

  CubeProblem describe(size_t number, int64_t rows) {
    Layer &layer = layers[number];
    MatmulOp matmul = layer.statement.getMatmul();
    Forms other = firstMatrixOf(matmul, 1 - layer.side()).sizes;
    CubeProblem problem{
        &chip, {rows * layer.width, guessSize(other[1]), guessSize(other[0])}};
    TileBuilder builder(layer.statement);
    if (std::optional<WindowedOperand> windows =
            WindowedOperand::of(builder, matmul)) {
      problem.image = windows->image.shape();
      problem.image->plane[0].pixels = rows;
      int64_t channels = guessSize(windows->image.channel().count);
      problem.runs[1] = std::max<int64_t>(
          std::exchange(problem.sizes[1], channels) / channels, 1);
      problem.isInFractals = {true, true};
    }
    return problem;
  }

  double estimate(size_t number, const CubeProblem &problem) {
    MatmulOp matmul = layers[number].statement.getMatmul();
    CubePlan plan = choosePlan(
        problem, typeInL0(matmul, matmul.getLhs()).getIntOrFloatBitWidth() / 8,
        problem.image ? Freedom::Tiles : Freedom::None);
    plan.settle(problem, {});
    return estimateCycles(problem, plan);
  }

  double together(int64_t rows) {
    double item = 0;
    for (auto [number, own] : llvm::enumerate(rowsOfLayers(rows))) {
      CubeProblem problem = describe(number, own);
      problem.isInTask = true;
      problem.isResident = number > 0;
      problem.l1Bytes = roomFor(rows) / 2;
      item += estimate(number, problem) - kEstimatedPhaseCycles;
    }
    int64_t items =
        images() * llvm::divideCeilSigned(layers.back().height, rows);
    return kEstimatedPhaseCycles +
           item * static_cast<double>(
                      llvm::divideCeilSigned(items, chip.cubeCores));
  }

  ArrayRef<Link> links;
  const Chip &chip;
  SmallVector<Layer> layers;
};

/// The links to fuse, and the rows of each item.
struct Fusion {
  ArrayRef<Link> links;
  int64_t rows;
};

} // namespace

static bool isForced(const Link &link) {
  return AllocOp(link.tile).getPlace().has_value();
}

/// Takes the whole chain if that is asked for or pays, and else tries its
/// parts.
static LogicalResult choose(ArrayRef<Link> links,
                            SmallVectorImpl<Fusion> &chosen) {
  if (links.empty())
    return success();
  Chain chain(links);
  bool canWait = chain.canWait();
  auto [rows, cycles] =
      canWait ? chain.chooseRows() : std::pair<int64_t, double>();
  const Link *free = std::find_if_not(links.begin() + (links.size() - 1) / 2,
                                      links.end(), isForced);
  if (free == links.end())
    free = llvm::find_if_not(links, isForced);
  if (rows > 0 && (free == links.end() || cycles < chain.apart())) {
    chosen.push_back({links, rows});
    return success();
  }
  if (free == links.end())
    return canWait ? chain.refuse() : success();
  return success(succeeded(choose({links.begin(), free}, chosen)) &&
                 succeeded(choose({free + 1, links.end()}, chosen)));
}

namespace {
struct ChainImages : impl::ChainImagesBase<ChainImages> {
  void runOnOperation() override {
    SetVector<StatementOp> matmuls;
    std::vector<std::vector<Link>> chains;
    for (StatementOp statement : collect<StatementOp>(getOperation())) {
      if (!statement.getMatmul())
        continue;
      matmuls.insert(statement);
      std::optional<Link> link = Link::find(statement);
      if (!link ||
          (!isForced(*link) &&
           (!link->endsOnCube() || statement.getMatmul().getCubeTiles() ||
            link->writer.statement.getMatmul().getCubeTiles())))
        continue;
      auto chain = llvm::find_if(chains, [&](const std::vector<Link> &own) {
        const Layer &end = own.back().reader;
        return end.statement == link->writer.statement &&
               end.pixelAxis == link->writer.pixelAxis &&
               end.width == link->writer.width;
      });
      bool isTaken = llvm::any_of(chains, [&](const std::vector<Link> &own) {
        return own.back().reader.statement == link->writer.statement;
      });
      if (chain != chains.end() || !isTaken)
        (chain == chains.end() ? chains.emplace_back() : *chain)
            .push_back(*link);
    }

    SmallVector<Fusion> chosen;
    for (ArrayRef<Link> links : chains)
      if (failed(choose(links, chosen)))
        return signalPassFailure();
    for (auto [links, rows] : chosen) {
      for (const Link &link : links)
        matmuls.set_subtract(
            std::array{link.writer.statement, link.reader.statement});
      Chain chain(links);
      chain.layOut();
      chain.build(rows);
    }
    for (StatementOp statement : matmuls)
      layOutConvolution(statement, /*keepsSource=*/false, /*keepsDest=*/false);
  }
};
} // namespace

} // namespace fractile
