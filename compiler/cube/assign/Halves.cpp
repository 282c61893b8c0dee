//===- Halves.cpp - Shares statements between a block's two vector cores --===//

#include "compiler/cube/assign/Halves.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Group.h"
#include "compiler/cube/tasks/Homes.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace fractile {

using namespace tile;

static LinearForm halfAround(Operation *op) {
  return LinearForm::ofAtom(op->getParentOfType<cube::OnOp>().getHalf());
}

/// The sets of vector statements that are joined by what they write.
static SmallVector<SmallVector<const Uses *>> componentsOf(const Group &whole) {
  auto members = llvm::filter_to_vector(whole.members, [](const Uses *uses) {
    return unitAround(uses->statement) == cube::Unit::Vector;
  });
  llvm::EquivalenceClasses<const Uses *> classes;
  DenseMap<Value, const Uses *> writers;
  for (const Uses *uses : members)
    writers.try_emplace(uses->all.front().root, uses);
  for (const Uses *uses : members)
    for (const Uses::Use &use : uses->all)
      if (const Uses *writer = writers.lookup(use.root))
        classes.unionSets(uses, writer);
  llvm::MapVector<const Uses *, SmallVector<const Uses *>> components;
  for (const Uses *uses : members)
    components[classes.getLeaderValue(uses)].push_back(uses);
  return llvm::to_vector(components.values());
}

/// The size of the first half at the most: whole fractals if there are enough.
/// It is 0 if the cut will not do.
static int64_t firstHalfOf(const Group &group, const Cut &cut) {
  int64_t bound = std::ranges::max(llvm::map_to_vector(cut.sizes, boundOf));
  for (const Uses *uses : group.members)
    for (const Uses::Use &use : uses->all)
      if (group.locals.contains(use.root) &&
          (use.access.root != use.root ||
           typeOf(use.root).getRank() == kMaxRank))
        return 0;
  if (bound < 2 || bound > kMaxRunTimeIndex)
    return 0;
  int64_t unit = bound > 48 ? 32 : bound > 24 ? 16 : 1;
  return llvm::divideCeilSigned(bound, 2 * unit) * unit;
}

/// Whether the halves may follow the size from one item to the next. A direct
/// path needs them fixed, and so does a tile that passes from one vector
/// statement to another through the cube core, whose slots both halves reuse.
static bool canFollowSize(cube::TaskOp task, const Group &group,
                          const Cut &cut) {
  DenseMap<Value, const Uses *> users;
  for (const Uses *uses : group.members)
    for (const Uses::Use &use : uses->all)
      if (cut.rootAxes.contains(use.root) && isDefinedIn(use.root, task) &&
          !group.locals.contains(use.root) &&
          users.try_emplace(use.root, uses).first->second != uses)
        return false;
  return cut.isEven && !cut.sizes.front().asConstant() &&
         !hasPath(chipOf(task), cube::Space::L0C, cube::Space::UB);
}

static void split(NestBuilder &builder, const Group &group, const Cut &cut,
                  const LinearForm &height) {
  // Each core has a copy of its own of the tiles between these statements. Both
  // compute those that lack the axis.
  llvm::MapVector<Value, Value> pairs;
  for (Value local : group.locals) {
    Forms sizes = sizesOf(local);
    sizes.insert(sizes.begin(), runtime::cube::kHalvesOfBlock);
    builder.setInsertionPoint(local.getDefiningOp());
    builder.setLoc(local.getLoc());
    AllocOp pair = builder.alloc(sizes, typeOf(local).getElementType());
    pair.setStorageAttr(withOuterAxis(storageOf(local)));
    pair.setPlaceAttr(local.getDefiningOp<AllocOp>().getPlaceAttr());
    pairs[local] = pair;
  }
  for (const Uses *uses : group.members) {
    StatementOp statement = uses->statement;
    builder.setInsertionPoint(statement);
    builder.setLoc(statement.getLoc());
    LinearForm half = halfAround(statement);
    std::optional<unsigned> axis = cut.axisOf(statement);
    Span own{builder.multiply(half, height), height};
    if (axis) {
      const LinearForm &all = cut.isEven
                                  ? cut.sizes.front()
                                  : uses->all.front().access.sizes[*axis];
      if (all != height * 2)
        own.size = builder.capped(
            builder.min(builder.max(all - own.offset, 0), height),
            boundOf(height));
    }
    builder.rebuild(
        statement, {[&](Access &access, const Axes &axes) {
          Value pair = pairs.lookup(access.root);
          if (const auto *along = axis ? llvm::find(axes, *axis) : axes.end();
              along != axes.end())
            access.slice(along - axes.begin(), pair ? 0 : own.offset, own.size);
          if (pair) {
            access.root = pair;
            access.coordinates.insert(access.coordinates.begin(), {half, {}});
          }
        }});
    statement.erase();
  }
  for (Value local : pairs.keys())
    eraseIfUnused(local.getDefiningOp<AllocOp>());
}

void splitBetweenHalves(cube::TaskOp task) {
  SmallVector<Operation *> units;
  for (Operation &op : *task.getBody())
    if (op.getNumRegions() > 0)
      units.push_back(&op);
  UseCache cache;
  // One builder, so that equal sizes stay equal.
  NestBuilder builder(task);
  for (ArrayRef<const Uses *> members : componentsOf(cache.group(units))) {
    Group group(units, members);
    SmallVector<Cut> cuts = group.findCuts();
    // Rows are better than columns, unless there are few.
    auto merit = [&](const Cut &cut) {
      int64_t height = firstHalfOf(group, cut);
      return std::tuple(height > 0, cut.axes.size(),
                        std::min<int64_t>(height, 8));
    };
    const Cut *best = std::ranges::max_element(cuts, {}, merit);
    if (best != cuts.end() && firstHalfOf(group, *best) > 0) {
      LinearForm height = firstHalfOf(group, *best);
      if (canFollowSize(task, group, *best))
        height = builder.capped(
            builder.ceilDivide(builder.max(best->sizes.front(), 0), 2),
            height.constantTerm());
      split(builder, group, *best, height);
      continue;
    }
    for (const Uses *uses : members) {
      builder.setInsertionPoint(uses->statement);
      builder.when(builder.atMost(halfAround(uses->statement), 0), [&] {
        uses->statement->moveBefore(builder.getInsertionBlock(),
                                    builder.getInsertionPoint());
      });
    }
  }
}

} // namespace fractile
