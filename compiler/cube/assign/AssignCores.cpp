//===- AssignCores.cpp - Gives each statement of a task its cores, and its lag
//===//
//
// Needs split statements. A task of one kind of statement goes to that kind of
// core. Any other goes to a block, with each statement in a `cube.on`. What
// needs the vector cores' results lags, so that the cube core has other work
// meanwhile.
//
//   s = q @ k        cube.on cube         { s = q @ k }
//   p = exp(s)  ->   cube.on vector       { p[half] = exp(s[half]) }
//   o = p @ v        cube.on cube lag 3   { o = p @ v }
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/Blocks.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/assign/Halves.h"
#include "compiler/cube/assign/Stages.h"
#include "compiler/cube/tasks/Homes.h"
#include "compiler/target/Choices.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ASSIGNCORES
#include "compiler/cube/Passes.h.inc"

using cube::Unit;

constexpr int64_t kUsualStages = 4;
constexpr int64_t kMostStages = 8;

/// A tile that the vector cores go on using stays theirs, and the cube core
/// gets a copy.
static void copyForCube(StatementOp statement) {
  for (OpOperand &operand : statement.getMatmul()->getOpOperands()) {
    Value root = rootOf(operand.get());
    if (!root.getDefiningOp<AllocOp>() || !taskOf(root.getDefiningOp()) ||
        goesThroughUnfold(operand.get()))
      continue;
    Users users(root);
    auto isVector = [](StatementOp other) {
      return unitOf(other) == Unit::Vector;
    };
    std::optional<cube::Space> place = placeAskedFor(root);
    if (llvm::all_of(users.writers, isVector) &&
        (place ? place == cube::Space::UB &&
                     hasPath(chipOf(statement), *place, cube::Space::L1)
               : llvm::any_of(users.readers, isVector)))
      operand.set(StatementBuilder(statement).copyOf(operand.get()));
  }
}

/// As many as were asked for, or else as keep their tiles well within L2.
static int64_t chooseStages(cube::TaskOp task, const Choices &choices) {
  // Each stage takes a slot of such a tile.
  bool fillsL1 = llvm::any_of(collect<AllocOp>(task), [](AllocOp tile) {
    return placeAskedFor(tile) == cube::Space::L1 || holdsImage(tile);
  });
  constexpr std::array<int64_t, 6> options{1, 2, 3, 4, 6, kMostStages};
  if (int64_t forced = choices.forVectors(
          "stages", ArrayRef(options).take_front(fillsL1 ? 2 : options.size())))
    return std::min(forced, fillsL1 ? 2 : kMostStages);
  SmallVector<LoopOp> loops = collect<LoopOp>(task);
  for (auto outer = task->getParentOfType<LoopOp>(); outer;
       outer = outer->getParentOfType<LoopOp>())
    loops.push_back(outer);
  for (LoopOp loop : loops)
    if (std::optional<uint64_t> asked = loop.getStages())
      return std::min(static_cast<int64_t>(*asked), kMostStages);
  const Chip &chip = chipOf(task);
  double bytes = 1;
  for (AllocOp buffer : collect<AllocOp>(task))
    if (Users users(buffer); llvm::any_of(
            llvm::concat<StatementOp>(users.writers, users.readers),
            [](StatementOp user) { return unitOf(user) == Unit::Cube; }))
      bytes += static_cast<double>(
          bytesIn(extentsOf(buffer), buffer.getType().getElementBytes()));
  auto room = static_cast<double>(chip.bytes[toRuntime(cube::Space::GM)]) / 2 /
              static_cast<double>(chip.cubeCores);
  return std::clamp<int64_t>(static_cast<int64_t>(room / bytes), 2,
                             fillsL1 || chip.isOneCore ? 2 : kUsualStages);
}

using Seat = std::pair<Unit, int64_t>;

/// Puts the ops that have one seat throughout into regions, neighbours
/// together.
static void wrap(Block &block, const DenseMap<Operation *, Seat> &seats) {
  cube::OnOp region;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    auto own =
        llvm::map_to_vector(collect<StatementOp>(op), [&](StatementOp each) {
          return seats.lookup(each);
        });
    if (own.empty())
      continue;
    if (!llvm::all_equal(own)) {
      wrap(op->getRegion(0).front(), seats);
      region = nullptr;
      continue;
    }
    auto [unit, lag] = own.front();
    if (!region || Seat(region.getUnit(), region.getLag()) != own.front()) {
      IndexBuilder builder(op);
      region = openRegion(builder, unit, lag);
    }
    region->moveBefore(op);
    op->moveBefore(region.getBody(), region.getBody()->end());
  }
}

static void sinkIntoRegion(AllocOp buffer) {
  SmallVector<Operation *> users = usersOf(buffer);
  auto regions = llvm::map_to_vector(users, [](Operation *user) {
    return user->getParentOfType<cube::OnOp>();
  });
  if (!users.empty() && regions.front() && llvm::all_equal(regions) &&
      regions.front()->getBlock() == buffer->getBlock())
    moveBuffer(buffer,
               {regions.front().getBody(), regions.front().getBody()->begin()});
}

static void assignCores(cube::TaskOp task, const Choices &choices) {
  for (StatementOp statement : collect<StatementOp>(task))
    if (statement.getMatmul())
      copyForCube(statement);
  UseCache cache;
  Group group = cache.group(task.getOperation());
  task.getOrderedMutable().assign(orderedRootsOf(task, group));
  auto units = llvm::map_to_vector(
      group.members, [](const Uses *uses) { return unitOf(uses->statement); });
  if (llvm::all_equal(units)) {
    task.setUnit(units.empty() ? Unit::Vector : units.front());
    return;
  }

  int64_t stages = chooseStages(task, choices);
  task.setStages(stages);
  DenseMap<Operation *, int64_t> levels = levelsOf(task, group);
  int64_t deepest = 0;
  for (auto [statement, level] : levels)
    deepest = std::max(deepest, level);
  int64_t distance =
      std::min(stages - 1, (kMostStages - 1) / std::max<int64_t>(deepest, 1));
  DenseMap<Operation *, Seat> seats;
  for (auto [uses, unit] : llvm::zip_equal(group.members, units))
    seats[uses->statement] = {unit, levels.lookup(uses->statement) * distance};
  if (levels.empty() && stages > 1)
    emitRemark(task.getLoc()) << "the cube and vector cores take turns, since "
                                 "each iteration needs the last one's results";
  else
    emitRemark(task.getLoc()) << "the cube and vector cores form a pipeline of "
                              << stages << (stages > 1 ? " stages" : " stage");
  wrap(*task.getBody(), seats);
  llvm::for_each(collect<AllocOp>(task), sinkIntoRegion);
  if (chipOf(task).halves() > 1)
    splitBetweenHalves(task);
}

namespace {
struct AssignCores : ChoosingPass<impl::AssignCoresBase<AssignCores>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    Choices choices = readChoices();
    for (cube::TaskOp task : collect<cube::TaskOp>(getOperation()))
      assignCores(task, choices);
  }
};
} // namespace

std::unique_ptr<Pass> createAssignCores(Survey *survey) {
  return std::make_unique<AssignCores>(survey);
}

} // namespace fractile
