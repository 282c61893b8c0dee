//===- FuseProducts.cpp - Runs chains of products in blocks ---------------===//
//
// Needs statements. Where some that include a matmul pass along a temporary too
// large for the caches, they go into one loop over blocks of a batch or of
// rows. A block of rows reads the right operands again, which is weighed
// against the gain.
//
//   s = q @ k          tile.loop parallel %i in %blocks {
//   p = exp(s)   ->      s = q[block i] @ k;  p = exp(s)
//   o = p @ v            o[block i] = p @ v
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/Blocks.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FUSEPRODUCTS
#include "compiler/cpu/Passes.h.inc"

/// Keeps the search, which is quadratic, short.
constexpr size_t kMostGrouped = 24;
/// Fewer rows would not repay a pass over a right operand. It is a multiple of
/// most register tiles.
constexpr int64_t kRowUnit = 48;

static double staticBytesOf(Value tile) {
  TileType type = typeOf(tile);
  return type.hasStaticShape() ? static_cast<double>(type.getNumElements() *
                                                     type.getElementBytes())
                               : 0;
}

namespace {
struct Blocking {
  Group group;
  Cut cut;
  int64_t height;
  /// The bytes that no longer go to memory and back.
  double gain;
};
} // namespace

static std::optional<Blocking> chooseBlocking(const Group &group,
                                              double cache) {
  double largest = 0;
  double saved = 0;
  for (Value local : group.locals) {
    largest = std::max(largest, staticBytesOf(local));
    saved += staticBytesOf(local) > 4 * cache ? 2 * staticBytesOf(local) : 0;
  }
  if (saved == 0)
    return std::nullopt;
  for (const Cut &cut : group.findCuts()) {
    int64_t size = cut.sizes.front().asConstant().value_or(0);
    if (size < 2 || !cut.isEven || cut.axes.size() != group.members.size())
      continue;
    int64_t unit = 1;
    double shared = 0;
    bool hasProduct = false;
    for (const Uses *member : group.members) {
      StatementOp statement = member->statement;
      for (const Uses::Use &use : member->all) {
        const auto *own = llvm::find(use.axes, cut.axisOf(statement).value());
        if (own == use.axes.end() ||
            !use.access.rootAxisOf(own - use.axes.begin())) {
          shared +=
              staticBytesOf(use.root) > cache / 2 ? staticBytesOf(use.root) : 0;
          unit = statement.getMatmul() && own == use.axes.end()
                     ? std::lcm(unit, kRowUnit)
                     : unit;
        } else if (use.access.isUnfolded() ||
                   use.access.runAlong(own - use.axes.begin()) > 1) {
          unit = kMaxElements;
        }
      }
      hasProduct |= statement.getMatmul() != nullptr;
    }
    int64_t height =
        std::max<int64_t>(static_cast<int64_t>(cache / 2 / largest *
                                               static_cast<double>(size)) /
                              unit,
                          unit == 1 ? 1 : 2) *
        unit;
    double gain = saved - shared * static_cast<double>(size) /
                              static_cast<double>(height);
    if (hasProduct && 2 * height <= size && gain > saved / 2)
      return Blocking{group, cut, height, gain};
  }
  return std::nullopt;
}

static void fuseProducts(Block &block, double cache);

static void runInBlocks(const Blocking &blocking, double cache) {
  const auto &[group, cut, height, gain] = blocking;
  IndexBuilder builder(group.units.back());
  builder.setInsertionPointAfter(group.units.back());
  const LinearForm &size = cut.sizes.front();
  auto blocks =
      LoopOp::create(builder, builder.value(builder.ceilDivide(size, height)));
  blocks.setParallel(true);
  blocks.setLabel("blocks");
  builder.setInsertionPoint(blocks.getBody()->getTerminator());
  LinearForm first = LinearForm::ofAtom(blocks.getIndex()) * height;
  emitRemark(blocks.getLoc())
      << group.members.size() << " statements with products run together on "
      << height << " of " << size.constantTerm()
      << " at a time, with no full-size temporary";
  moveIntoBlock(group,
                Slab{&cut,
                     {first, size.constantTerm() % height == 0
                                 ? height
                                 : builder.min(height, size - first)}},
                builder.saveInsertionPoint());
  if (height == 1)
    fuseProducts(*blocks.getBody(), cache);
}

static void fuseProducts(Block &block, double cache) {
  SmallVector<SmallVector<Operation *>> runs(1);
  for (Operation &op : block)
    if (isa<StatementOp>(op))
      runs.back().push_back(&op);
    else if (!isa<AllocOp>(op) && !isMemoryEffectFree(&op))
      runs.emplace_back();
  for (ArrayRef<Operation *> run : runs)
    while (run.size() > 1) {
      UseCache uses;
      std::optional<Blocking> best;
      auto first = rootOf(cast<StatementOp>(run.front()).getDest());
      for (size_t count = 2; count <= std::min(run.size(), kMostGrouped) &&
                             staticBytesOf(first) > 4 * cache;
           ++count)
        if (std::optional<Blocking> own =
                chooseBlocking(uses.group(run.take_front(count)), cache);
            own && (!best || own->gain > best->gain))
          best = std::move(own);
      run = run.drop_front(best ? best->group.units.size() : 1);
      if (best)
        runInBlocks(*best, cache);
    }
}

namespace {
struct FuseProducts : impl::FuseProductsBase<FuseProducts> {
  void runOnOperation() override {
    SetVector<Block *> blocks;
    for (MatmulOp matmul : collect<MatmulOp>(getOperation()))
      blocks.insert(matmul->getParentOp()->getBlock());
    for (Block *block : blocks)
      fuseProducts(*block, static_cast<double>(isaOf(getOperation()).l2));
  }
};
} // namespace

} // namespace fractile
