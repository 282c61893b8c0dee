//===- LowerMoves.cpp - Generates vector loops for moves ------------------===//
//
// Needs statements without matmuls. Each becomes one loop nest, with vectors
// along the axis on which the destination is contiguous. A leaf that is
// contiguous on another axis is transposed in registers. Any other stride makes
// the nest scalar.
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
#include "compiler/cpu/Transpose.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERMOVES
#include "compiler/Passes.h.inc"

namespace {

/// The stored bits of each leaf that has been read.
using Loaded = DenseMap<Value, Value>;

class MoveLoops : VectorBuilder {
public:
  explicit MoveLoops(MoveOp move)
      : VectorBuilder(move), move(move), dest(Access::of(move.getDest())),
        index(dest.rank()) {
    for (const Leaf &leaf : leavesOf(move.getSource()))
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

  void chooseVectors() {
    std::optional<unsigned> along = grainOf(dest);
    if (!along)
      return;
    width = std::gcd(isa.lanes, dest.runAlong(*along));
    std::optional<unsigned> across;
    for (const auto &[tile, leaf] : leaves) {
      if (!leaf.rootAxisOf(*along))
        continue;
      if (leaf.runAlong(*along) > 1) {
        width = std::gcd(width, leaf.runAlong(*along));
        continue;
      }
      std::optional<unsigned> grain = grainOf(leaf);
      int64_t elements = kTransposedBytes / leaf.elementBytes();
      if (!grain || across.value_or(*grain) != grain || elements < 4 ||
          leaf.runAlong(*grain) % elements != 0)
        return;
      across = grain;
      depth = std::max(depth, elements);
    }
    if (across) {
      // Narrower vectors let short rows be transposed too.
      while (width > 4 && provablyAtMost(dest.sizes[*along], width - 1))
        width /= 2;
    }
    if (width < (across ? 4 : 2))
      return;
    laneAxis = along;
    crossAxis = across;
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
    return crossAxis && leaf.rootAxisOf(*laneAxis) &&
           leaf.runAlong(*laneAxis) == 1;
  }

  Value loadLeaf(Value tile, const Lanes &lanes) {
    const Access &leaf = leaves.find(tile)->second;
    Type stored = storageType(leaf.elementType());
    Value pointer = address(leaf, index);
    if (lanes.width > 1 && !leaf.rootAxisOf(*laneAxis))
      return splat(loadBits(pointer, stored, Lanes::full(1)), lanes.width);
    return loadBits(pointer, stored, lanes);
  }

  /// Moves one vector at `index`. `loaded` has the leaves that were transposed.
  void copy(const Lanes &lanes, Loaded loaded = Loaded()) {
    Value bits = evaluateMove(*this, move, lanes.width, [&](Value tile) {
      Value &known = loaded[tile];
      return known ? known : known = loadLeaf(tile, lanes);
    });
    storeBits(bits, address(dest, index), lanes);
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
      if (matmulOf(move.getSource())) {
        move.emitOpError("still has a matmul; run cpu-tile-matmuls first");
        return signalPassFailure();
      }
      MoveLoops(move).generate();
      eraseWithTree(move);
    }
  }
};
} // namespace

} // namespace fractile
