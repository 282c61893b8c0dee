//===- BuildTask.cpp - Builds the loops over a group's blocks -------------===//

#include "compiler/cube/tasks/BuildTask.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/Blocks.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// With this many rounds of items, the last one matters little.
constexpr int64_t kManyRounds = 16;

static int64_t coresFor(const Group &group) {
  bool usesCube = llvm::any_of(group.members, [](const Uses *uses) {
    return StatementOp(uses->statement).getMatmul();
  });
  const Chip &chip = chipOf(group.units.back());
  return usesCube ? chip.cubeCores : chip.vectorCores;
}

/// Into how many parts this iteration of the loops is to be cut. Those of a
/// last round that would leave cores idle share them out.
static LinearForm partsOfIteration(NestBuilder &builder, ArrayRef<LoopOp> loops,
                                   int64_t cores) {
  int64_t most = kManyRounds * cores;
  LinearForm number = 0;
  LinearForm count = 1;
  for (LoopOp loop : loops) {
    number += builder.multiply(
        builder.min(LinearForm::ofAtom(loop.getIndex()), most), count);
    count = builder.min(
        builder.multiply(
            count,
            builder.max(builder.min(LinearForm::of(loop.getCount()), most), 0)),
        most);
  }
  LinearForm inFullRounds = builder.divide(count, cores) * cores;
  LinearForm parts =
      count == inFullRounds
          ? 1
          : builder.divide(cores, builder.max(count - inFullRounds, 1));
  // It is 1 with many rounds, or before the last.
  LinearForm isLast =
      builder.min(number + 1 - inFullRounds, count - inFullRounds);
  return builder.max(builder.min(isLast * cores, parts), 1);
}

/// Makes the blocks along one cut smaller where the estimates could not: if
/// only the run knows how many items there are, or for the last few alone.
static void splitFurther(NestBuilder &builder, const Task &task,
                         Estimates &estimates,
                         MutableArrayRef<LinearForm> heights) {
  const Cut *cut = llvm::find_if(task.cuts, [&](const Cut &each) {
    return each.axes.size() == task.group.members.size() &&
           estimates.heightsFor(task.group, each, 1).size() > 1;
  });
  if (cut == task.cuts.end())
    return;
  const LinearForm &size = cut->sizes.front();
  LinearForm parts = coresFor(task.group);
  if (llvm::all_of(heights,
                   [](const LinearForm &height) { return height == 0; })) {
    parts = task.loops.empty()
                ? 1
                : partsOfIteration(builder, task.loops, parts.constantTerm());
  } else {
    auto counts = llvm::map_to_vector(task.loops, [](LoopOp loop) {
      return LinearForm::of(loop.getCount());
    });
    for (auto [each, height] : llvm::zip_equal(task.cuts, heights))
      if (&each != cut && height != 0)
        counts.push_back(builder.ceilDivide(each.sizes.front(), height));
    if (upperBound(size) && llvm::all_of(counts, [](const LinearForm &count) {
          return upperBound(count);
        }))
      return;
    for (const LinearForm &count : counts)
      parts = builder.max(builder.divide(parts, builder.max(count, 1)), 1);
  }
  int64_t unit = estimates.heightsFor(task.group, *cut, 1).back();
  LinearForm &height = heights[cut - task.cuts.begin()];
  if (parts != 1)
    height = builder.min(
        builder.max(builder.ceilDivide(builder.max(size, 1), parts * unit), 1) *
            unit,
        height == 0 ? boundOf(size) : height);
}

void buildTask(const Task &task, Estimates &estimates) {
  const Group &group = task.group;
  Operation *last = group.units.back();
  NestBuilder builder(last);
  builder.setInsertionPointAfter(last);
  Forms heights(task.heights.begin(), task.heights.end());
  if (!task.isForced)
    splitFurther(builder, task, estimates, heights);
  Forms counts;
  SmallVector<int64_t> bounds;
  SmallVector<Slab> slabs;
  for (auto [cut, height] : llvm::zip_equal(task.cuts, heights))
    if (height != 0) {
      counts.push_back(builder.ceilDivide(cut.sizes.front(), height));
      bounds.push_back(boundOf(height));
      slabs.push_back({&cut, {0, height}});
    }
  bool isTiled = bounds.size() > 1 && bounds.end()[-2] > 1;
  Forms point = builder.openTask(
      counts, cube::Unit::Block,
      isTiled ? bandFor(chipOf(last).cubeCores, bounds.end()[-2], bounds.back())
              : 1);
  for (auto [slab, number] : llvm::zip_equal(slabs, point))
    slab.span =
        builder.blockAt(number, slab.span.size, slab.cut->sizes.front());

  size_t count = group.members.size();
  emitRemark(last->getLoc())
      << count << (count > 1 ? " statements run" : " statement runs")
      << " as one phase"
      << (bounds.empty() ? "" : ", in blocks of up to " + showSizes(bounds));
  moveIntoBlock(group, slabs, builder.saveInsertionPoint());
}

} // namespace fractile
