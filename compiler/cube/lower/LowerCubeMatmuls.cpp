//===- LowerCubeMatmuls.cpp - Makes cube programs of matmuls --------------===//
//
// Needs the result of `cube-split-statements`. Each matmul becomes a task or
// part of its own, with a fresh buffer for each tile; slots, addresses and
// flags come later.
//
//   for each L1 tile of the result (and split of K):
//     for each L1 step of K:       copy A and B from GM to L1
//       for each L0 tile of M, N:
//         for each L0 step of K:   copy from L1 to L0A and L0B; mmad
//     drain L0C; see Drain.h
//
// One whose left operand is an `Image` has the program of ImageProgram.h. A
// tile that is kept on the chip is used where it is.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/lower/Drain.h"
#include "compiler/cube/lower/ImageProgram.h"
#include "compiler/cube/lower/ProductBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERCUBEMATMULS
#include "compiler/cube/Passes.h.inc"

using cube::Space;

namespace {

class MatrixProgram : ProductBuilder {
public:
  MatrixProgram(StatementOp statement, const Epilogue &epilogue)
      : ProductBuilder(statement, epilogue) {}

  void generate() {
    Forms sizes = sizesOf(statement.getDest());
    LinearForm depth = sizesOf(matmul.getLhs())[1];
    // An empty K still has one step, which sets the sums to zero.
    LinearForm steps = max(ceilDivide(depth, k[1]), 1);
    LinearForm share = ceilDivide(steps, plan.getSplits()) * k[1];
    forEachProduct({plan.getSplits(), ceilDivide(sizes[0], m[1]),
                    ceilDivide(sizes[1], n[1])},
                   [&](const Forms &point) {
                     Span own{0, depth};
                     if (plan.getSplits() > 1) {
                       own = blockAt(point[0], share, depth);
                       own.size = max(own.size, 0);
                     }
                     multiplyBlock({blockAt(point[1], m[1], sizes[0]),
                                    blockAt(point[2], n[1], sizes[1])},
                                   own);
                   });
  }

private:
  static auto toRows(const Span &rows) {
    return [=](Access &access) { access.slice(0, rows.offset, rows.size); };
  }

  static Access blockOf(Value tile, const Block2D &block) {
    Access access = Access::of(tile);
    for (unsigned axis : {0, 1})
      access.slice(axis, block[axis].offset, block[axis].size);
    return access;
  }

  void multiplyBlock(const Block2D &block, const Span &depth) {
    weighProduct(block[0].size, depth.size, block[1].size);
    std::optional<Home> home = Home::of(statement.getDest());
    bool stays = home && home->space() == Space::L0C;
    // With one step of K, each L0 tile is finished before the next starts, and
    // L0C need not hold them all.
    bool tileByTile =
        !stays && provablyAtMost(sizesOf(matmul.getLhs())[1], k[1]);
    Value sums = stays        ? home->buffer
                 : tileByTile ? Value()
                              : buffer(Space::L0C, m[1], n[1], sumType);
    Forms corner{stays ? block[0].offset : 0, stays ? block[1].offset : 0};
    int64_t earlier = stays && statement.getAdds() ? 1 : 0;
    forEachStep(depth.size, k[1], [&](const Span &part) {
      Span inK{depth.offset + part.offset, part.size};
      Step step{stage(blockOf(matmul.getLhs(), {block[0], inK}), Space::L0A),
                stage(blockOf(matmul.getRhs(), {inK, block[1]}), Space::L0B),
                part.size, part.offset + earlier, block[1].offset};
      forEachTile(block[0].size, block[1].size, [&](const Block2D &tile) {
        if (!tileByTile) {
          multiplyTile(
              step, tile, sums,
              {corner[0] + tile[0].offset, corner[1] + tile[1].offset});
          return;
        }
        Value own = buffer(Space::L0C, m[0], n[0], sumType);
        multiplyTile(step, tile, own, {0, 0});
        store(own, toRows({block[0].offset + tile[0].offset, tile[0].size}),
              {block[1].offset + tile[1].offset, tile[1].size});
      });
    });
    if (!tileByTile && !stays)
      store(sums, toRows(block[0]), block[1]);
  }
};

} // namespace

/// For the statements of a cube core that only move: they fill a tile in L1,
/// clear sums, or drain them.
static void lowerCubeMove(StatementOp statement) {
  CoreBuilder builder(statement, cube::Unit::Cube);
  Access dest = Access::of(statement.getDest());
  SmallVector<Node, 4> leaves = leavesOf(statement.getSource());
  std::optional<Home> home = Home::of(dest.root);
  if (leaves.empty()) {
    cube::BufferType type = home.value().buffer.getType();
    cube::FillOp::create(builder, home.value().buffer,
                         builder.value(type.getRows()),
                         builder.value(type.getColumns()),
                         builder.getZeroAttr(type.getElementType()));
  } else if (std::optional<Home> sums = Home::of(leaves.front().tile)) {
    builder.chip.hasFixpipe()
        ? Drain{sums->buffer}.into(builder, dest)
        : Drain{sums->buffer}.throughUb(builder, statement, [](Access &) {});
  } else {
    builder.copy(leaves.front().tile, {}, home.value().buffer);
  }
  statement.erase();
}

namespace {
struct LowerCubeMatmuls : impl::LowerCubeMatmulsBase<LowerCubeMatmuls> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation())) {
      MatmulOp matmul = statement.getMatmul();
      if (!matmul && unitAround(statement) == cube::Unit::Cube)
        lowerCubeMove(statement);
      if (!matmul || !cube::planOf(matmul))
        continue;
      if (auto epilogue =
              Epilogue::match(statement.getSource(),
                              statement.getDest().getType().getElementType())) {
        IndexBuilder builder(statement);
        if (std::optional<Image> image = Image::of(builder, matmul.getLhs()))
          lowerImageProduct(statement, *epilogue, *image);
        else
          MatrixProgram(statement, *epilogue).generate();
        statement.erase();
      }
    }
  }
};
} // namespace

} // namespace fractile
