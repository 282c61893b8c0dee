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
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Epilogue.h"
#include "compiler/cube/PhaseBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERCUBEMATMULS
#include "compiler/Passes.h.inc"

using cube::Space;

namespace {

/// A block of an operand, on its way to L0.
struct Staged {
  Access access;
  /// Null if it bypasses L1.
  Value l1 = {};
  /// L1 holds it as it is stored in GM, which may be transposed.
  bool isTransposed = false;
};

using Block2D = std::array<Span, 2>;

class CubeProgram : PhaseBuilder {
public:
  CubeProgram(MoveOp move, const Epilogue &epilogue)
      : PhaseBuilder(move, cube::Unit::Cube), move(move), epilogue(epilogue),
        matmul(epilogue.matmul), plan(matmul.getCubePlanAttr()), m(plan.getM()),
        k(plan.getK()), n(plan.getN()), sumType(sumTypeOf(matmul)) {
    setLoc(matmul.getLoc());
    phase->setLoc(getLoc());
    if (!plan.getDoubleBuffer())
      phase->setDiscardableAttr(kOneSlotAttr, getUnitAttr());
  }

  void generate() {
    Forms sizes = sizesOf(move.getDest());
    LinearForm depth = sizesOf(matmul.getLhs())[1];
    // An empty K still has one step, which sets the sums to zero.
    LinearForm steps = max(ceilDivide(depth, k[1]), 1);
    LinearForm share = ceilDivide(steps, plan.getSplits()) * k[1];
    forEachItem({ceilDivide(sizes[0], m[1]), ceilDivide(sizes[1], n[1]),
                 plan.getSplits()},
                [&](const Forms &point) {
                  auto part = [&](const LinearForm &number,
                                  const LinearForm &step,
                                  const LinearForm &size) {
                    LinearForm start = multiply(number, step);
                    bool isEven = step.asConstant() &&
                                  knownDivisor(size) % step.constantTerm() == 0;
                    return Span{start, isEven && provablyAtMost(1, size)
                                           ? step
                                           : min(step, size - start)};
                  };
                  Span own = part(point[2], share, depth);
                  own.size = max(own.size, 0);
                  multiplyBlock({part(point[0], m[1], sizes[0]),
                                 part(point[1], n[1], sizes[1])},
                                own);
                });
  }

private:
  /// As `forEachBlock`, but with one empty block if the size is 0.
  void forEachStep(const LinearForm &size, int64_t step,
                   function_ref<void(const Span &)> body) {
    loop(max(ceilDivide(size, step), 1), [&](const LinearForm &number) {
      body({number * step, min(step, size - number * step)});
    });
  }

  Staged stage(Value operand, const Block2D &block, int64_t rows,
               int64_t columns, bool bypass) {
    Staged staged{Access::of(operand)};
    for (unsigned axis : {0, 1})
      staged.access.slice(axis, block[axis].offset, block[axis].size);
    if (bypass)
      return staged;
    Access stored = staged.access;
    staged.isTransposed = stored.pitchAlong(0) < stored.pitchAlong(1);
    if (staged.isTransposed) {
      stored.swapAxes(0, 1);
      std::swap(rows, columns);
    }
    Value source = view(stored);
    staged.l1 = buffer(Space::L1, rows, columns, stored.elementType());
    copy(source, {}, staged.l1);
    return staged;
  }

  Value load(const Staged &staged, Block2D part, Space space, int64_t rows,
             int64_t columns) {
    Value l0 = buffer(space, rows, columns, staged.access.elementType());
    if (!staged.l1) {
      copy(view(staged.access), {}, l0);
      return l0;
    }
    if (staged.isTransposed)
      std::swap(part[0], part[1]);
    copy(staged.l1,
         {part[0].offset, part[1].offset, part[0].size, part[1].size}, l0,
         staged.isTransposed);
    return l0;
  }

  /// Copies some columns of a tile whose rows are alike into `table`.
  void loadRow(Value tile, const Span &columns, Value table) {
    copy(slice(tile, {{0, 1}, columns}), {}, table);
  }

  /// Adds one step of K in L1 to the sums of one L0 tile, at `origin` in
  /// `sums`. The L1 tile starts at column `left` of the result.
  void multiplyTile(const Staged &lhs, const Staged &rhs, const Block2D &tile,
                    const Span &step, Value sums, const Forms &origin,
                    const LinearForm &left) {
    Value bias;
    if (epilogue.bias) {
      bias = buffer(Space::BT, 1, n[0], sumType);
      when(atMost(step.offset, 0), [&] {
        loadRow(epilogue.bias, {left + tile[1].offset, tile[1].size}, bias);
      });
    }
    forEachStep(step.size, k[0], [&](const Span &depth) {
      Value a = load(lhs, {tile[0], depth}, Space::L0A, m[0], k[0]);
      Value b = load(rhs, {depth, tile[1]}, Space::L0B, k[0], n[0]);
      cube::MmadOp::create(*this, a, b, sums, value(origin[0]),
                           value(origin[1]), value(tile[0].size),
                           value(depth.size), value(tile[1].size),
                           atMost(1, step.offset + depth.offset), bias);
    });
  }

  void store(Value sums, const Block2D &block) {
    Value dest = slice(move.getDest(), block);
    auto inFb = [&](Value row) -> Value {
      if (!row)
        return {};
      Value table = buffer(Space::FB, 1, n[1], getF32Type());
      loadRow(row, block[1], table);
      return table;
    };
    Value scale = inFb(epilogue.scale);
    Value offset = inFb(epilogue.offset);
    FloatAttr factor =
        epilogue.factor
            ? getF32FloatAttr(epilogue.factor.getValue().convertToFloat())
            : nullptr;
    cube::FixpipeOp::create(*this, move.getLoc(), sums, dest,
                            values({0, 0, block[0].size, block[1].size}),
                            move->hasAttr(kAddsAttr), scale, offset, factor,
                            epilogue.relu);
  }

  void multiplyBlock(const Block2D &block, const Span &depth) {
    // With one step of K, each L0 tile is finished before the next starts, and
    // L0C need not hold them all.
    bool tileByTile = provablyAtMost(sizesOf(matmul.getLhs())[1], k[1]);
    Value sums = tileByTile ? nullptr : buffer(Space::L0C, m[1], n[1], sumType);
    forEachStep(depth.size, k[1], [&](const Span &step) {
      Span inK{depth.offset + step.offset, step.size};
      Staged lhs = stage(matmul.getLhs(), {block[0], inK}, m[1], k[1],
                         plan.getLhsBypass());
      Staged rhs = stage(matmul.getRhs(), {inK, block[1]}, k[1], n[1],
                         plan.getRhsBypass());
      forEachBlock(block[0].size, m[0],
                   [&](const LinearForm &top, const LinearForm &height) {
                     forEachBlock(
                         block[1].size, n[0],
                         [&](const LinearForm &left, const LinearForm &width) {
                           Block2D tile{{{top, height}, {left, width}}};
                           if (!tileByTile) {
                             multiplyTile(lhs, rhs, tile, step, sums,
                                          {top, left}, block[1].offset);
                             return;
                           }
                           Value own = buffer(Space::L0C, m[0], n[0], sumType);
                           multiplyTile(lhs, rhs, tile, step, own, {0, 0},
                                        block[1].offset);
                           store(own, {{{block[0].offset + top, height},
                                        {block[1].offset + left, width}}});
                         });
                   });
    });
    if (!tileByTile)
      store(sums, block);
  }

  MoveOp move;
  Epilogue epilogue;
  MatmulOp matmul;
  CubePlanAttr plan;
  /// The sizes in L0 and in L1.
  ArrayRef<int64_t> m, k, n;
  Type sumType;
};

} // namespace

namespace {
struct LowerCubeMatmuls : impl::LowerCubeMatmulsBase<LowerCubeMatmuls> {
  void runOnOperation() override {
    for (MoveOp move : collect<MoveOp>(getOperation())) {
      MatmulOp matmul = matmulOf(move.getSource());
      if (!matmul || !matmul.getCubePlan())
        continue;
      if (auto epilogue = Epilogue::match(
              move.getSource(), move.getDest().getType().getElementType())) {
        CubeProgram(move, *epilogue).generate();
        eraseWithTree(move);
      }
    }
  }
};
} // namespace

} // namespace fractile
