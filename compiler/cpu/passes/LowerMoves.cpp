//===- LowerMoves.cpp - Generates vector loops for moves ------------------===//
//
// Needs statements of maps alone. Each becomes one loop nest, with vectors
// along the axis on which the destination is contiguous. A leaf that is
// contiguous on another axis is transposed in registers, and a destination that
// keeps a few rows side by side gets them interleaved. Any other stride is
// gathered if there is arithmetic to gain from it, and else makes the nest
// scalar. Statements that write alternate elements, or use the same rows, share
// one nest.
//
//   tile.move %x to %y   ->   tile.loop %i ... tile.loop %j ...
//                               %v = llvm.load ... : vector<16xi16>
//                               llvm.store <widened %v> ...
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/passes/Siblings.h"
#include "compiler/target/Choices.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Elementwise.h"
#include "compiler/vector/Prefetcher.h"
#include "compiler/vector/Transpose.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERMOVES
#include "compiler/cpu/Passes.h.inc"

/// The cost of maps from which gathered vectors beat scalars.
constexpr int64_t kWorthGathering = 12;

/// Longer formulas have work to overlap without being widened.
constexpr int64_t kMostWidened = 64;

namespace {

class MoveLoops : VectorBuilder {
public:
  MoveLoops(const Siblings &siblings, const Choices &choices)
      : VectorBuilder(siblings.statements.back()), parts(siblings.statements),
        areWoven(siblings.areWoven), statement(parts.front()), choices(choices),
        dest(Access::of(statement.getDest())), index(dest.rank()) {
    for (StatementOp part : parts)
      for (const Node &leaf : leavesOf(part.getSource()))
        leaves[leaf.tile] = Access::of(leaf.tile);
    orderAxes();
    if (parts.size() > 1)
      shareAlong(siblings.axis);
    else
      chooseVectors();
    if (!laneAxis && llvm::any_of(dest.sizes, [](const LinearForm &size) {
          return !provablyAtMost(size, 15);
        }))
      mlir::emitRemark(statement.getLoc())
          << "a loop runs as scalar code, since "
          << (picks(statement.getSource())
                  ? "each element is looked up by itself"
                  : "its elements are not side by side in memory");
  }

  void generate() {
    SmallVector<unsigned> outer =
        llvm::filter_to_vector(order, [&](unsigned axis) {
          return axis != laneAxis && axis != crossAxis;
        });
    // The cuts of a short row are worked out once, not for each row.
    if (laneAxis && !crossAxis && !outer.empty() && isShortAndVaries(*laneAxis))
      innermost.push_back(outer.pop_back_val());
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
    if (leaves.size() == 1 && !llvm::isa<BlockArgument>(dest.root) &&
        !picks(statement.getSource()))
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

  /// The axis across which `leaf` can be transposed, if it needs to be.
  std::optional<unsigned> transposableGrain(const Access &leaf) {
    std::optional<unsigned> grain = grainOf(leaf);
    int64_t elements = kTransposedBytes / leaf.elementBytes();
    return grain && leaf.runAlong(*grain) % elements == 0 &&
                   !picks(statement.getSource())
               ? grain
               : std::nullopt;
  }

  bool hasLongGrain(const Access &leaf) {
    std::optional<unsigned> grain = grainOf(leaf);
    return grain && !provablyAtMost(dest.sizes[*grain],
                                    kTransposedBytes / leaf.elementBytes() - 1);
  }

  /// Whether neighbours along `axis` are picked by indices of their own.
  bool picksAlong(unsigned axis) {
    return llvm::any_of(nodesOf(statement.getSource()), [&](const Node &node) {
      auto map = node.tile.getDefiningOp<MapOp>();
      return map && !map.getOps<PickOp>().empty() &&
             llvm::any_of(map.getInputs().drop_front(), [&](Value indices) {
               return llvm::any_of(leavesOf(indices), [&](const Node &leaf) {
                 return Access::of(leaf.tile).rootAxisOf(axis).has_value();
               });
             });
    });
  }

  int64_t wordsAlong(const Access &leaf, unsigned axis) {
    return picks(statement.getSource()) ? 1 : leaf.wordsAlong(axis);
  }

  void shareAlong(unsigned axis) {
    laneAxis = axis;
    width = isa.lanes;
  }

  /// Notes the leaves that can be transposed into vectors along `along`. Gives
  /// whether any other with a stride there changes but seldom across them.
  bool chooseTransposed(unsigned along) {
    SmallVector<const Access *> others;
    for (const auto &[tile, leaf] : leaves) {
      if (!isStridedAlong(leaf, along) || wordsAlong(leaf, along) > 1 ||
          (isShuffledAlong(leaf, along) && !hasLongGrain(leaf)))
        continue;
      std::optional<unsigned> grain = transposableGrain(leaf);
      if (!grain || crossAxis.value_or(*grain) != grain) {
        others.push_back(&leaf);
        continue;
      }
      crossAxis = grain;
      depth = std::max(depth, kTransposedBytes / leaf.elementBytes());
      transposed.insert(tile);
    }
    return llvm::all_of(others, [&](const Access *leaf) {
      return crossAxis && leaf->repeatAlong(*crossAxis) % depth == 0;
    });
  }

  /// Notes a destination whose 32-bit words each hold a group of rows, and
  /// gives the axis along which the words run.
  std::optional<unsigned> chooseInterleaving() {
    AxisLayout rows = dest.rank() == 2 ? dest.layoutAlong(0) : AxisLayout{};
    if (!rows.isBlocked() || rows.block * dest.elementBytes() != 4 ||
        dest.runAlong(0) != rows.block)
      return std::nullopt;
    AxisLayout columns = dest.layoutAlong(1);
    const auto &[offset, walk] =
        dest.coordinates[dest.rootAxisOf(1).value_or(0)];
    if (!dest.rootAxisOf(1) || walk.step != 1 || columns.inner != rows.block ||
        std::gcd(columns.block, knownDivisor(offset)) % isa.lanes != 0)
      return std::nullopt;
    crossAxis = 0;
    depth = group = rows.block;
    return 1;
  }

  void chooseVectors() {
    std::optional<unsigned> along = chooseInterleaving();
    if (!along)
      along = grainOf(dest);
    bool isHeavy = costOfMaps(statement.getSource()) >= kWorthGathering;
    for (unsigned axis : llvm::reverse(order))
      if (!along && isHeavy && !provablyAtMost(dest.sizes[axis], 3))
        along = axis;
    if (!along)
      return;
    bool transposes = chooseTransposed(*along) && !picksAlong(*along);
    if (!transposes)
      transposed.clear();
    width = group > 1 ? isa.lanes : widestAlong(dest, *along);
    for (const auto &[tile, leaf] : leaves)
      if (!transposed.contains(tile))
        width = std::gcd(width, std::max(widestAlong(leaf, *along),
                                         wordsAlong(leaf, *along)));
    // Narrower vectors let short rows be transposed too.
    while (transposes && crossAxis && width > 4 &&
           provablyAtMost(dest.sizes[*along], width - 1))
      width /= 2;
    if (!transposes && group == 1)
      crossAxis.reset();
    if ((transposes || isHeavy) && width >= (crossAxis ? 4 : 2))
      laneAxis = along;
    else
      crossAxis.reset();
  }

  bool isShortAndVaries(unsigned axis) {
    return !dest.sizes[axis].asConstant() &&
           llvm::all_of(parts,
                        [](StatementOp part) {
                          return part.getMove().getUpcoming().empty();
                        }) &&
           provablyAtMost(dest.sizes[axis], 4 * width);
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

  Value read(Value leaf, const Lanes &lanes, ArrayRef<Value> picked = {}) {
    return readAlong(leaves.find(leaf)->second, index, laneAxis.value_or(0),
                     lanes, picked);
  }

  /// Moves one vector at `index`.
  void copy(const Lanes &lanes) {
    // What earlier parts read or wrote stays in registers.
    SmallVector<std::pair<Access, Value>, 4> held;
    auto bitsOf = [&](Value leaf, ArrayRef<Value> picked) -> Value {
      if (!picked.empty())
        return read(leaf, lanes, picked);
      const Access &access = leaves.find(leaf)->second;
      for (const auto &[known, bits] : llvm::reverse(held))
        if (known == access)
          return bits;
      return held.emplace_back(access, read(leaf, lanes)).second;
    };
    SmallVector<Value> results;
    for (StatementOp part : parts) {
      results.push_back(evaluateMove(*this, part, lanes.width, bitsOf));
      held.emplace_back(Access::of(part.getDest()), results.back());
    }
    if (areWoven)
      storeWoven(results, address(dest, index), lanes);
    else
      for (auto [part, bits] : llvm::zip_equal(parts, results))
        writeAlong(bits, Access::of(part.getDest()), index,
                   laneAxis.value_or(0), lanes);
    if (lanes.isFull() && lanes.width > 1)
      prefetch(lanes.width);
  }

  void prefetch(int64_t elements) {
    for (StatementOp part : parts)
      for (Value tile : part.getMove().getUpcoming())
        if (Access access = Access::of(tile); !access.isIota())
          prefetchLines(*this, address(access, index),
                        elements * access.elementBytes(), CacheLevel::L2);
  }

  /// LLVM splits a vector of several registers into interleaved instructions,
  /// which hides the latency of a long formula and spreads the cost of the
  /// loop.
  int64_t widening() {
    constexpr std::array<int64_t, 4> options{1, 2, 4, 8};
    // A plain copy into a local buffer is a pack, which the plan has chosen
    // for.
    bool isPack = !llvm::isa<BlockArgument>(dest.root) &&
                  !isComputed(statement.getSource());
    if (int64_t forced = isPack ? 0 : choices.forVectors("vec_unroll", options))
      return static_cast<int64_t>(
          llvm::bit_floor<uint64_t>(std::min(forced, options.back())));
    return !isa.splitsWideVectors ? 1 : isa.registers >= 28 ? 4 : 2;
  }

  bool isWorthWidening(unsigned axis) {
    int64_t cost = costOfMaps(statement.getSource());
    auto allows = [&](const Access &access) {
      return !isStridedAlong(access, axis) &&
             !access.layoutAlong(axis).isBlocked();
    };
    return cost <= kMostWidened && widening() > 1 && !picksAlong(axis) &&
           allows(dest) &&
           llvm::all_of(llvm::make_second_range(leaves), allows) &&
           !provablyAtMost(dest.sizes[axis], widening() * width - 1);
  }

  void copyRow(unsigned axis) {
    // A trip for each block of the destination keeps divisions out of it.
    SmallVector<int64_t> steps{width};
    int64_t block = dest.layoutAlong(axis).block;
    if (block > width && block <= 8 * width)
      steps.insert(steps.begin(), block);
    else if (isWorthWidening(axis))
      steps.insert(steps.begin(), widening() * width);
    const LinearForm &size = dest.sizes[axis];
    bool isRagged = knownDivisor(size) % width != 0;
    if (knownDivisor(size) % steps.front() == 0)
      steps.resize(1);
    else if (isRagged)
      steps.push_back(isa.hasMasks || size.asConstant() ? 0 : 1);

    cover(size, steps, 1,
          [&](const LinearForm &start, const LinearForm &length) {
            nest(innermost, [&] { copyPart(axis, start, length); });
          });
  }

  void copyPart(unsigned axis, const LinearForm &start,
                const LinearForm &length) {
    index[axis] = start;
    if (length == 1) {
      copy(Lanes::full(1));
    } else if (length.asConstant().value_or(0) < width) {
      copy({width, length});
    } else if (length != dest.layoutAlong(axis).block) {
      copy(Lanes::full(length.constantTerm()));
    } else {
      for (int64_t at = 0; at < length.constantTerm(); at += width) {
        index[axis] = start + at;
        copy(Lanes::full(width));
      }
    }
  }

  /// `depth` vectors of a leaf, from `start` on across the lanes.
  SmallVector<Value> readBlock(Value tile, const LinearForm &start,
                               unsigned along, unsigned across) {
    const Access &leaf = leaves.find(tile)->second;
    SmallVector<Value> vectors;
    while (std::ssize(vectors) < depth) {
      index[across] = start + std::ssize(vectors);
      if (transposed.contains(tile))
        vectors.append(loadTransposed(*this, leaf, index, along, width));
      else if (!vectors.empty() && leaf.repeatAlong(across) % depth == 0)
        vectors.push_back(vectors.front());
      else
        vectors.push_back(read(tile, Lanes::full(width)));
    }
    return vectors;
  }

  void copyBlock(unsigned along, unsigned across) {
    LinearForm start = index[across];
    DenseMap<Value, SmallVector<Value>> blocks;
    for (Value tile : llvm::make_first_range(leaves))
      blocks[tile] = readBlock(tile, start, along, across);
    for (int64_t row = 0; row < depth && transposed.empty(); ++row) {
      index[across] = start + row;
      prefetch(width);
    }
    int64_t cost = costOfMaps(statement.getSource());
    int64_t together =
        std::max(group, cost >= kWorthGathering && cost <= kMostWidened
                            ? std::min(widening(), depth)
                            : 1);
    for (int64_t first = 0; first < depth; first += together) {
      Value bits = evaluateMove(
          *this, statement, together * width, [&](Value tile, ArrayRef<Value>) {
            return concatenate(ArrayRef(blocks[tile]).slice(first, together));
          });
      for (int64_t at = 0; at < together; at += group) {
        SmallVector<int64_t> picks;
        for (int64_t lane = 0; lane < width; ++lane)
          for (int64_t row = at; row < at + group; ++row)
            picks.push_back(row * width + lane);
        index[across] = start + first + at;
        Value part = together == 1 ? bits : shuffle(bits, bits, picks);
        if (group > 1)
          storeBits(part, address(dest, index), Lanes::full(group * width));
        else
          writeAlong(part, dest, index, along, Lanes::full(width));
      }
    }
  }

  /// Whole blocks in registers, and the two ragged edges one by one.
  void copyTransposing(unsigned along, unsigned across) {
    const LinearForm &length = dest.sizes[along];
    const LinearForm &breadth = dest.sizes[across];
    LinearForm vectors = divide(length, width);
    LinearForm blocks = divide(breadth, depth);
    bool isAlongInner = llvm::find(order, along) > llvm::find(order, across);
    loop(isAlongInner ? blocks : vectors, [&](const LinearForm &outer) {
      loop(isAlongInner ? vectors : blocks, [&](const LinearForm &inner) {
        index[along] = (isAlongInner ? inner : outer) * width;
        index[across] = (isAlongInner ? outer : inner) * depth;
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

  /// The statements of the nest, and the first of them.
  SmallVector<StatementOp> parts;
  bool areWoven;
  StatementOp statement;
  const Choices &choices;
  Access dest;
  llvm::MapVector<Value, Access> leaves;
  /// The axes, outermost loop first.
  SmallVector<unsigned> order;
  /// The axis, if any, whose loop is inside that of the vectors.
  SmallVector<unsigned, 1> innermost;
  /// The axis of a vector's lanes, and the vector's width.
  std::optional<unsigned> laneAxis;
  int64_t width = 1;
  /// The axis along which transposed leaves run, and the vectors in a block.
  std::optional<unsigned> crossAxis;
  int64_t depth = 1;
  DenseSet<Value> transposed;
  /// The rows that the destination keeps side by side.
  int64_t group = 1;
  /// The element that is being moved.
  Forms index;
};

} // namespace

namespace {
struct LowerMoves : ChoosingPass<impl::LowerMovesBase<LowerMoves>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    Choices choices = readChoices();
    SmallVector<StatementOp> statements = collect<StatementOp>(getOperation());
    for (ArrayRef<StatementOp> rest = statements; !rest.empty();) {
      if (StatementOp statement = rest.front(); !statement.isElementwise()) {
        statement.emitOpError(
            "still has a matmul or a reduction; run "
            "cpu-tile-matmuls and cpu-lower-reductions first");
        return signalPassFailure();
      }
      Siblings siblings = Siblings::startOf(rest);
      rest = rest.drop_front(siblings.statements.size());
      MoveLoops(siblings, choices).generate();
      for (StatementOp statement : siblings.statements)
        statement.erase();
    }
  }
};
} // namespace

std::unique_ptr<Pass> createLowerMoves(Survey *survey) {
  return std::make_unique<LowerMoves>(survey);
}

} // namespace fractile
