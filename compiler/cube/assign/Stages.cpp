//===- Stages.cpp - How far each statement of a task may run behind -------===//

#include "compiler/cube/assign/Stages.h"

#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

cube::Unit unitOf(StatementOp statement) {
  bool isKept = llvm::any_of(memoryOf(statement), [](const Node &node) {
    std::optional<Home> home = Home::of(node.tile);
    return home && home->space() != cube::Space::UB;
  });
  return isKept || statement.getMatmul() ? cube::Unit::Cube
                                         : cube::Unit::Vector;
}

namespace {

/// One statement's use of a tile that the task writes.
struct Visit {
  Operation *statement;
  cube::Unit unit;
  bool writes;
};

using Visits = llvm::MapVector<Value, SmallVector<Visit, 4>>;

} // namespace

static Visits visitsOf(const Group &group) {
  Visits visits;
  for (const Uses *uses : group.members)
    visits[uses->all.front().root];
  for (const Uses *uses : group.members)
    for (const Uses::Use &use : uses->all)
      if (auto *found = visits.find(use.root);
          found != visits.end() &&
          (found->second.empty() ||
           found->second.back().statement != uses->statement))
        found->second.push_back({uses->statement, unitOf(uses->statement),
                                 &use == &uses->all.front()});
  return visits;
}

SmallVector<Value> orderedRootsOf(cube::TaskOp task, const Group &group) {
  SmallVector<Value> ordered;
  for (const auto &[root, visits] : visitsOf(group))
    if (!isDefinedIn(root, task) &&
        (visits.size() > 1 || repeatsWithin(visits.front().statement, task)))
      ordered.push_back(root);
  return ordered;
}

using Levels = DenseMap<Operation *, int64_t>;

/// Stages are even on the cube core and odd on the vector cores, and as early
/// as can be. A level is two stages.
static Levels earliestLevels(const Group &group, const Visits &all) {
  Levels stages;
  for (const Uses *uses : group.members) {
    cube::Unit unit = unitOf(uses->statement);
    int64_t stage = unit == cube::Unit::Cube ? 0 : 1;
    for (const Uses::Use &use : uses->all)
      for (const Visit &earlier : all.lookup(use.root))
        if (stages.contains(earlier.statement) &&
            (earlier.writes || earlier.unit != unit ||
             &use == &uses->all.front()))
          stage = std::max(stage, stages[earlier.statement] +
                                      (earlier.unit != unit ? 1 : 0));
    stages[uses->statement] = stage;
  }
  for (auto &[statement, stage] : stages)
    stage /= 2;
  return stages;
}

/// A statement that only starts a tile off waits for that tile's users, so that
/// the tile needs fewer slots.
static void delayInitialisers(cube::TaskOp task, const Group &group,
                              const Visits &all, Levels &levels) {
  for (const Uses *uses : group.members) {
    Value root = uses->all.front().root;
    ArrayRef<Visit> visits = all.find(root)->second;
    if (!isDefinedIn(root, task) || visits.size() < 2 ||
        visits.front().statement != uses->statement ||
        llvm::any_of(
            llvm::drop_begin(uses->all),
            [&](const Uses::Use &use) { return all.contains(use.root); }) ||
        llvm::any_of(visits, [&](const Visit &visit) {
          return visit.unit != visits.front().unit;
        }))
      continue;
    levels[uses->statement] = std::ranges::min(
        llvm::map_to_vector(visits.drop_front(), [&](const Visit &visit) {
          return levels[visit.statement];
        }));
  }
}

static bool canSkew(cube::TaskOp task, const Group &group, const Visits &all,
                    const Levels &levels) {
  auto areLevel = [&](const auto &statements) {
    return llvm::all_equal(llvm::map_to_vector(
        statements, [&](Operation *op) { return levels.lookup(op); }));
  };
  auto statementsOf = [](ArrayRef<Visit> visits) {
    return llvm::map_to_vector(visits, std::mem_fn(&Visit::statement));
  };
  // These have one slot.
  for (const auto &[root, visits] : all)
    if ((!isDefinedIn(root, task) || Home::of(root)) &&
        !areLevel(statementsOf(visits)))
      return false;
  return !task.walk([&](LoopOp loop) {
                SmallVector<Operation *> inside;
                for (const Uses *uses : group.members)
                  if (loop->isAncestor(uses->statement))
                    inside.push_back(uses->statement);
                // Only the outermost loops become steps of the pipeline.
                if (loop->getParentOp() != task && !areLevel(inside))
                  return WalkResult::interrupt();
                // What passes from one iteration to the next cannot go back in
                // time.
                for (const auto &[root, visits] : all) {
                  auto own =
                      llvm::filter_to_vector(visits, [&](const Visit &visit) {
                        return loop->isAncestor(visit.statement);
                      });
                  if (!isDefinedIn(root, loop) &&
                      !areLevel(statementsOf(own)) &&
                      llvm::any_of(own, [&](const Visit &visit) {
                        return visit.writes || visit.unit != own.front().unit;
                      }))
                    return WalkResult::interrupt();
                }
                return WalkResult::advance();
              })
              .wasInterrupted();
}

Levels levelsOf(cube::TaskOp task, const Group &group) {
  Visits visits = visitsOf(group);
  Levels levels = earliestLevels(group, visits);
  delayInitialisers(task, group, visits, levels);
  return canSkew(task, group, visits, levels) ? levels : Levels();
}

} // namespace fractile
