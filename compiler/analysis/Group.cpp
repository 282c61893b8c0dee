//===- Group.cpp - Statements that can run together, a block at a time ----===//

#include "compiler/analysis/Group.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Uses::Uses(StatementOp statement) : statement(statement) {
  for (const Node &node : memoryOf(statement))
    all.push_back({Access::of(node.tile), rootOf(node.tile), node.axes});
}

const Uses *UseCache::of(StatementOp statement) {
  std::unique_ptr<Uses> &uses = known[statement];
  if (!uses)
    uses = std::make_unique<Uses>(statement);
  return uses.get();
}

Group UseCache::group(ArrayRef<Operation *> units) {
  SmallVector<const Uses *> members;
  for (Operation *unit : units)
    unit->walk<WalkOrder::PreOrder>([&](StatementOp statement) {
      members.push_back(of(statement));
      return WalkResult::skip();
    });
  return {units, members};
}

Group::Group(ArrayRef<Operation *> units, ArrayRef<const Uses *> members)
    : units(units), members(members) {
  DenseSet<Operation *> own;
  for (const Uses *member : members) {
    own.insert(member->statement);
    written[member->all.front().root];
  }
  for (const Uses *member : members)
    for (const Uses::Use &use : member->all)
      if (auto *found = written.find(use.root); found != written.end())
        found->second.emplace_back(member, &use);
  for (Value root : written.keys())
    if (isLocal(root, own))
      locals.insert(root);
}

bool Group::isLocal(Value root, const DenseSet<Operation *> &own) const {
  auto alloc = root.getDefiningOp<AllocOp>();
  return alloc && !alloc.getResultNumber() &&
         units.front()->getParentRegion()->isAncestor(
             alloc->getParentRegion()) &&
         llvm::all_of(usersOf(root), [&](Operation *user) {
           return own.contains(user->getParentOp());
         });
}

bool Group::isInvariant(const LinearForm &form) const {
  return llvm::all_of(
      units, [&](Operation *unit) { return form.isInvariantIn(unit); });
}

/// Follows one axis from statement to statement, through the buffers that they
/// write.
class Group::Search {
public:
  explicit Search(const Group &group) : group(group) {}

  std::optional<Cut> from(const Uses *seed, unsigned axis) {
    if (!add(seed, axis))
      return std::nullopt;
    for (size_t next = 0; next < found.size(); ++next)
      if (!follow(found[next]))
        return std::nullopt;
    for (const Uses *member : group.members)
      if (!cut.axisOf(member->statement) &&
          !group.locals.contains(member->all.front().root))
        return std::nullopt;
    cut.isEven = isEven();
    return std::move(cut);
  }

private:
  bool add(const Uses *member, int axis) {
    if (axis == kContracted)
      return false;
    StatementOp statement = member->statement;
    auto [entry, isNew] = cut.axes.try_emplace(statement, axis);
    if (!isNew)
      return std::cmp_equal(entry->second, axis);
    found.push_back(member);
    cut.sizes.push_back(member->all.front().access.sizes[axis]);
    ComputedOpInterface core = statement.getCore();
    return !core || core.findInputAlong(axis);
  }

  bool follow(const Uses *member) {
    int axis = static_cast<int>(cut.axes.lookup(member->statement));
    for (const Uses::Use &use : member->all) {
      const auto *own = llvm::find(use.axes, axis);
      std::optional<unsigned> rootAxis =
          own == use.axes.end() ? std::nullopt
                                : use.access.rootAxisOf(own - use.axes.begin());
      if (!rootAxis && &use == &member->all.front())
        return false;
      if (rootAxis && group.written.contains(use.root) &&
          cut.rootAxes.try_emplace(use.root, *rootAxis).second &&
          !spread(use, *rootAxis))
        return false;
    }
    return true;
  }

  /// Every use of the buffer must take that axis as `first` does.
  bool spread(const Uses::Use &first, unsigned rootAxis) {
    if (first.access.root != first.root)
      return false;
    const auto &[offset, walk] = first.access.coordinates[rootAxis];
    return group.isInvariant(offset) &&
           llvm::all_of(
               group.written.find(first.root)->second, [&](const auto &entry) {
                 auto [member, use] = entry;
                 if (use->access.root != first.root)
                   return false;
                 const Access::Coordinate &own =
                     use->access.coordinates[rootAxis];
                 return own.offset == offset && own.walk.step == walk.step &&
                        add(member, use->axes[own.walk.axis]);
               });
  }

  /// All the sizes in a statement along one axis are equal, if it runs at all.
  bool isEven() {
    auto sizesAlong = [&](const Uses *member) {
      Forms sizes;
      for (const Uses::Use &use : member->all)
        for (auto [axis, size] : llvm::zip_equal(use.axes, use.access.sizes))
          if (std::cmp_equal(axis, cut.axes.lookup(member->statement)))
            sizes.push_back(size);
      return sizes;
    };
    Forms equal{cut.sizes.front()};
    auto hasOne = [&](const Uses *member) {
      return llvm::any_of(sizesAlong(member), [&](const LinearForm &size) {
        return llvm::is_contained(equal, size);
      });
    };
    return group.isInvariant(equal.front()) &&
           llvm::all_of(found, [&](const Uses *member) {
             if (!hasOne(member))
               return false;
             if (member->statement->getBlock() ==
                 group.units.front()->getBlock())
               for (const LinearForm &size : sizesAlong(member))
                 if (!llvm::is_contained(equal, size))
                   equal.push_back(size);
             return true;
           });
  }

  const Group &group;
  Cut cut;
  SmallVector<const Uses *> found;
};

SmallVector<Cut> Group::findCuts() const {
  SmallVector<Cut> cuts;
  auto last = llvm::find_if(llvm::reverse(members), [&](const Uses *member) {
    return !locals.contains(member->all.front().root);
  });
  if (last == members.rend())
    return cuts;
  for (unsigned axis : llvm::seq((*last)->all.front().access.rank()))
    if (std::optional<Cut> cut = Search(*this).from(*last, axis))
      cuts.push_back(std::move(*cut));
  return cuts;
}

} // namespace fractile
