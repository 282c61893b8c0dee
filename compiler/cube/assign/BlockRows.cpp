//===- BlockRows.cpp - Runs a vector core's chain a few rows at a time ----===//
//
// Needs assigned tasks. A block that suits the cube core may be too large for
// UB. A chain of vector statements then goes over it in smaller ones, so that
// the tiles which it passes along still fit.
//
//   m = amax(s, 1)             tile.loop %i in %c16 {
//   e = exp(s - m)       ->      m = amax(s[4 i : 4 i + 4], 1)
//   p = e / sum(e, 1)            ...
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/Blocks.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_BLOCKROWS
#include "compiler/cube/Passes.h.inc"

constexpr size_t kLongestChain = 32;

namespace {
struct RowBlocks {
  Group group;
  Cut cut;
  int64_t height;
};
} // namespace

/// The most rows at which the group's own tiles fit UB, unless they all do.
static int64_t rowsThatFit(const Group &group, const Cut &cut, int64_t room) {
  int64_t rows = boundOf(cut.sizes.front());
  if (!cut.isEven || cut.axes.size() < group.members.size())
    return 0;
  int64_t bytesPerRow = 0;
  for (Value local : group.locals) {
    SmallVector<int64_t> extents = extentsOf(local);
    extents[cut.rootAxes.lookup(local)] = 1;
    bytesPerRow +=
        std::min(bytesIn(extents, typeOf(local).getElementBytes()), 2 * room);
  }
  int64_t most = room / std::max<int64_t>(bytesPerRow, 1);
  if (bytesPerRow == 0 || most == 0 || most >= rows)
    return 0;
  return llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, most));
}

/// The longest chain from the first statement on that gains by it.
static std::optional<RowBlocks> findChain(ArrayRef<Operation *> run,
                                          UseCache &cache) {
  int64_t room = residentShareOf(chipOf(run.front()), cube::Space::UB) * 3 / 4;
  for (size_t size = std::min(run.size(), kLongestChain); size > 1; --size) {
    Group group = cache.group(run.take_front(size));
    for (Cut &cut : group.findCuts())
      if (int64_t height = rowsThatFit(group, cut, room))
        return RowBlocks{std::move(group), std::move(cut), height};
  }
  return std::nullopt;
}

static void blockRows(Block &block) {
  SmallVector<SmallVector<Operation *>> runs(1);
  for (Operation &op : block)
    if (isa<StatementOp>(op))
      runs.back().push_back(&op);
    else if (op.getNumRegions() > 0)
      runs.emplace_back();
  for (ArrayRef<Operation *> run : runs)
    while (run.size() > 1) {
      UseCache cache;
      std::optional<RowBlocks> chain = findChain(run, cache);
      run = run.drop_front(chain ? chain->group.units.size() : 1);
      if (!chain)
        continue;
      Operation *last = chain->group.units.back();
      NestBuilder builder(last);
      builder.setInsertionPointAfter(last);
      const LinearForm &rows = chain->cut.sizes.front();
      builder.loop(builder.ceilDivide(rows, chain->height),
                   [&](const LinearForm &number) {
                     Slab slab{&chain->cut,
                               builder.blockAt(number, chain->height, rows)};
                     moveIntoBlock(chain->group, slab,
                                   builder.saveInsertionPoint());
                   });
    }
}

namespace {
struct BlockRows : impl::BlockRowsBase<BlockRows> {
  void runOnOperation() override {
    SetVector<Block *> blocks;
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      if (unitAround(statement) == cube::Unit::Vector)
        blocks.insert(statement->getBlock());
    for (Block *block : blocks)
      blockRows(*block);
  }
};
} // namespace

} // namespace fractile
