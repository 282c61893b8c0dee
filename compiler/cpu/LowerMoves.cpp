//===- LowerMoves.cpp - Generates vector loops for moves ------------------===//
//
// Needs statements of maps alone. Each becomes one loop nest, with vectors
// along the axis on which the destination is contiguous. A leaf that is
// contiguous on another axis is transposed in registers. Any other stride is
// gathered if there is arithmetic to gain from it, and else makes the nest
// scalar.
//
//   tile.move %x to %y   ->   tile.loop %i ... tile.loop %j ...
//                               %v = llvm.load ... : vector<16xi16>
//                               llvm.store <widened %v> ...
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Conversions.h"
#include "compiler/cpu/Elementwise.h"
#include "compiler/cpu/Prefetcher.h"
#include "compiler/cpu/Transpose.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERMOVES
#include "compiler/Passes.h.inc"

/// The cost of maps from which gathered vectors beat scalars.
constexpr int64_t kWorthGathering = 12;

namespace {

/// The stored bits of each leaf that has been read.
using Loaded = DenseMap<Value, Value>;

class MoveLoops : VectorBuilder {
public:
  explicit MoveLoops(MoveOp move)
      : VectorBuilder(move), move(move), dest(Access::of(move.getDest())),
        index(dest.rank()) {
    for (const Node &leaf : leavesOf(move.getSource()))
      leaves[leaf.tile] = Access::of(leaf.tile);
    orderAxes();
    chooseVectors();
  }

  void generate() {
    SmallVector<unsigned> outer =
        llvm::filter_to_vector(order, [&](unsigned axis) {
          return axis != laneAxis && axis != crossAxis;
        });
    nest(outer, [&] {
      if (crossAxis)
        copyTransposing(*laneAxis, *crossAxis);
      else if (laneAxis)
        copyRow(*laneAxis);
      else
        copy(Lanes::full(1));
    });
  }

private:
  /// Loops follow the memory that is not a local buffer, which is the furthest
  /// away; if in doubt, the destination.
  void orderAxes() {
    const Access *guide = &dest;
    if (leaves.size() == 1 && !llvm::isa<BlockArgument>(dest.root))
      guide = &leaves.front().second;
    order = llvm::to_vector(llvm::seq(dest.rank()));
    std::ranges::sort(order, {}, [&](unsigned axis) {
      return std::pair(-guide->pitchAlong(axis), axis);
    });
  }

  /// An axis that is longer than 1, along which `access` is contiguous.
  std::optional<unsigned> grainOf(const Access &access) {
    for (unsigned axis : llvm::reverse(order))
      if (access.runAlong(axis) > 1 && !provablyAtMost(dest.sizes[axis], 1))
        return axis;
    return std::nullopt;
  }

  /// Notes the leaves that can be transposed into vectors along `along`, if they
  /// are all of those that have a stride there.
  bool chooseTransposed(unsigned along) {
    for (const auto &[tile, leaf] : leaves) {
      if (!isStridedAlong(leaf, along))
        continue;
      std::optional<unsigned> grain = grainOf(leaf);
      int64_t elements = kTransposedBytes / leaf.elementBytes();
      if (!grain || crossAxis.value_or(*grain) != grain || elements < 4 ||
          leaf.runAlong(*grain) % elements != 0)
        return false;
      crossAxis = grain;
      depth = std::max(depth, elements);
    }
    return true;
  }

  void chooseVectors() {
    std::optional<unsigned> along = grainOf(dest);
    bool isHeavy = costOfMaps(move.getSource()) >= kWorthGathering;
    for (unsigned axis : llvm::reverse(order))
      if (!along && isHeavy && !provablyAtMost(dest.sizes[axis], 3))
        along = axis;
    if (!along)
      return;
    bool transposes = chooseTransposed(*along);
    width = widestAlong(dest, *along);
    for (const auto &[tile, leaf] : leaves)
      if (!transposes || !isStridedAlong(leaf, *along))
        width = std::gcd(width, widestAlong(leaf, *along));
    // Narrower vectors let short rows be transposed too.
    while (transposes && crossAxis && width > 4 && provablyAtMost(dest.sizes[*along], width - 1))
      width /= 2;
    if (!transposes)
      crossAxis.reset();
    if ((transposes || isHeavy) && width >= (crossAxis ? 4 : 2))
      laneAxis = along;
    else
      crossAxis.reset();
  }

  void nest(ArrayRef<unsigned> axes, function_ref<void()> body) {
    if (axes.empty()) {
      body();
      return;
    }
    loop(dest.sizes[axes.front()], [&](const LinearForm &i) {
      index[axes.front()] = i;
      nest(axes.drop_front(), body);
    });
  }

  bool isTransposed(const Access &leaf) {
    return crossAxis && isStridedAlong(leaf, *laneAxis);
  }

  /// Moves one vector at `index`. `loaded` has the leaves that were transposed.
  void copy(const Lanes &lanes, Loaded loaded = Loaded()) {
    Value bits = evaluateMove(*this, move, lanes.width, [&](Value tile) {
      Value &known = loaded[tile];
      if (!known)
        known = readAlong(leaves.find(tile)->second, index, laneAxis.value_or(0), lanes);
      return known;
    });
    writeAlong(bits, dest, index, laneAxis.value_or(0), lanes);
    if (lanes.isFull() && lanes.width > 1)
      for (Value tile : move.getUpcoming())
        prefetchLines(*this, address(Access::of(tile), index), 1, CacheLevel::L2);
  }

  void copyRow(unsigned axis) {
    // A trip for each block of the destination keeps divisions out of it.
    SmallVector<int64_t> steps{width};
    int64_t block = dest.layoutAlong(axis).block;
    if (block > width && block <= 8 * width)
      steps.insert(steps.begin(), block);
    const LinearForm &size = dest.sizes[axis];
    bool isRagged = knownDivisor(size) % width != 0;
    if (knownDivisor(size) % steps.front() == 0)
      steps.resize(1);
    else if (isRagged)
      steps.push_back(isa.hasMasks || size.asConstant() ? 0 : 1);

    cover(size, steps, 1,
          [&](const LinearForm &start, const LinearForm &length) {
            index[axis] = start;
            if (length == 1) {
              copy(Lanes::full(1));
            } else if (length.asConstant().value_or(0) < width) {
              copy({width, length});
            } else {
              for (int64_t at = 0; at < length.constantTerm(); at += width) {
                index[axis] = start + at;
                copy(Lanes::full(width));
              }
            }
          });
  }

  /// Moves `depth` vectors, from `index` on across the lanes.
  void copyBlock(unsigned along, unsigned across) {
    LinearForm start = index[across];
    SmallVector<Loaded> loaded(depth);
    for (const auto &[tile, leaf] : leaves)
      for (int64_t at = 0; at < depth && isTransposed(leaf);) {
        index[across] = start + at;
        for (Value bits : loadTransposed(*this, leaf, index, along, width))
          loaded[at++][tile] = bits;
      }
    for (int64_t at = 0; at < depth; ++at) {
      index[across] = start + at;
      copy(Lanes::full(width), loaded[at]);
    }
  }

  /// Whole blocks in registers, and the two ragged edges one by one.
  void copyTransposing(unsigned along, unsigned across) {
    const LinearForm &length = dest.sizes[along];
    const LinearForm &breadth = dest.sizes[across];
    LinearForm vectors = divide(length, width);
    LinearForm blocks = divide(breadth, depth);
    loop(vectors, [&](const LinearForm &i) {
      index[along] = i * width;
      loop(blocks, [&](const LinearForm &j) {
        index[across] = j * depth;
        copyBlock(along, across);
      });
    });

    auto copyEdge = [&](const Span &outer, const Span &inner) {
      loop(outer.size, [&](const LinearForm &i) {
        index[along] = outer.offset + i;
        loop(inner.size, [&](const LinearForm &j) {
          index[across] = inner.offset + j;
          copy(Lanes::full(1));
        });
      });
    };
    if (knownDivisor(breadth) % depth != 0)
      copyEdge({0, vectors * width},
               {blocks * depth, breadth - blocks * depth});
    if (knownDivisor(length) % width != 0)
      copyEdge({vectors * width, length - vectors * width}, {0, breadth});
  }

  MoveOp move;
  Access dest;
  llvm::MapVector<Value, Access> leaves;
  /// The axes, outermost loop first.
  SmallVector<unsigned> order;
  /// The axis of a vector's lanes, and the vector's width.
  std::optional<unsigned> laneAxis;
  int64_t width = 1;
  /// The axis along which transposed leaves run, and the vectors in a block.
  std::optional<unsigned> crossAxis;
  int64_t depth = 1;
  /// The element that is being moved.
  Forms index;
};

} // namespace

namespace {
struct LowerMoves : impl::LowerMovesBase<LowerMoves> {
  void runOnOperation() override {
    for (MoveOp move : collect<MoveOp>(getOperation())) {
      if (matmulOf(move.getSource()) || move.getSource().getDefiningOp<ReduceOp>()) {
        move.emitOpError("still has a matmul or a reduction; run cpu-tile-matmuls and cpu-lower-reductions first");
        return signalPassFailure();
      }
      MoveLoops(move).generate();
      eraseWithTree(move);
    }
  }
};
} // namespace

} // namespace fractile
