//===- LowerCubeMatmuls.cpp - Makes cube programs of matmuls --------------===//
//
// Needs the result of `cube-split-statements`. Each matmul becomes a phase,
// with a fresh buffer for each tile; slots, addresses and flags come later.
//
//   for each L1 tile of the result (and split of K) that falls to this core:
//     for each L1 step of K:       copy A and B from GM to L1
//       for each L0 tile of M, N:
//         for each L0 step of K:   copy from L1 to L0A and L0B; mmad
//     fixpipe from L0C to GM
//
// One whose left operand is an `Image` has the program of ImageProgram.h.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Passes.h"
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
    forEachItem({ceilDivide(sizes[0], m[1]), ceilDivide(sizes[1], n[1]),
                 plan.getSplits()},
                [&](const Forms &point) {
                  Span own = blockAt(point[2], share, depth);
                  own.size = max(own.size, 0);
                  multiplyBlock({blockAt(point[0], m[1], sizes[0]),
                                 blockAt(point[1], n[1], sizes[1])},
                                own);
                });
  }

private:
  Access rowsOf(Value tile, const Span &rows) {
    Access access = Access::of(tile);
    access.slice(0, rows.offset, rows.size);
    return access;
  }

  Access blockOf(Value tile, const Block2D &block) {
    Access access = rowsOf(tile, block[0]);
    access.slice(1, block[1].offset, block[1].size);
    return access;
  }

  void multiplyBlock(const Block2D &block, const Span &depth) {
    // With one step of K, each L0 tile is finished before the next starts, and
    // L0C need not hold them all.
    bool tileByTile = provablyAtMost(sizesOf(matmul.getLhs())[1], k[1]);
    Value sums = tileByTile ? nullptr : buffer(Space::L0C, m[1], n[1], sumType);
    forEachStep(depth.size, k[1], [&](const Span &part) {
      Span inK{depth.offset + part.offset, part.size};
      Step step{stage(blockOf(matmul.getLhs(), {block[0], inK}), Space::L0A),
                stage(blockOf(matmul.getRhs(), {inK, block[1]}), Space::L0B),
                part.size, part.offset, block[1].offset};
      forEachTile(block[0].size, block[1].size, [&](const Block2D &tile) {
        if (!tileByTile) {
          multiplyTile(step, tile, sums, {tile[0].offset, tile[1].offset});
          return;
        }
        Value own = buffer(Space::L0C, m[0], n[0], sumType);
        multiplyTile(step, tile, own, {0, 0});
        store(own,
              rowsOf(statement.getDest(),
                     {block[0].offset + tile[0].offset, tile[0].size}),
              {block[1].offset + tile[1].offset, tile[1].size});
      });
    });
    if (!tileByTile)
      store(sums, rowsOf(statement.getDest(), block[0]), block[1]);
  }
};

} // namespace

namespace {
struct LowerCubeMatmuls : impl::LowerCubeMatmulsBase<LowerCubeMatmuls> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation())) {
      MatmulOp matmul = statement.getMatmul();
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
