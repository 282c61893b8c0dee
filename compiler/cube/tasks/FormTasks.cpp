//===- FormTasks.cpp - Chooses what runs together in one phase ------------===//
//
// Needs simplified statements and proved loops. Puts into a `cube.task` the
// body of a parallel loop, or a chain of statements, wherever the estimates say
// that this beats a phase for each statement. If the group has independent axes
// it is cut into blocks along them, which gives all cores work and shrinks its
// buffers.
//
//   s = q @ k.T             tile.loop parallel %i in %blocks { cube.task {
//   p = softmax(s)    ->      s = q[block i] @ k.T
//   out = p @ v               p = softmax(s)
//                             out[block i] = p @ v
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Independence.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/BuildTask.h"
#include "compiler/cube/tasks/Homes.h"
#include "compiler/target/Choices.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FORMTASKS
#include "compiler/cube/Passes.h.inc"

/// These keep the search, and a core's program, short.
constexpr size_t kMostUnits = 24;
constexpr size_t kMostMembers = 128;

namespace {

/// A way to run some ops. Their statements that are in no task run alone.
struct Plan {
  double cycles = 0;
  SmallVector<std::shared_ptr<Task>> tasks = {};

  void add(const Plan &other) {
    cycles += other.cycles;
    tasks.append(other.tasks);
  }
};

class TaskPlanner {
public:
  explicit TaskPlanner(const Chip &chip) : estimates(chip) {}

  /// Takes its runs one after another, and in each the group that saves most.
  Plan plan(Block &block) {
    Plan whole;
    for (const Run &run : runsOf(block)) {
      SmallVector<Plan> apart =
          llvm::map_to_vector(run.units, [&](Operation *unit) {
            return plan(unit, 1, run.canJoin);
          });
      for (size_t first = 0, count = 1; first < apart.size(); first += count) {
        Plan best = apart[first];
        double saved = 0;
        count = 1;
        double sum = best.cycles;
        for (size_t size = 2;
             size <= std::min(kMostUnits, apart.size() - first); ++size) {
          sum += apart[first + size - 1].cycles;
          Plan joined = together(ArrayRef(run.units).slice(first, size), 1);
          if (sum - joined.cycles > saved)
            std::tie(best, saved, count) =
                std::tuple(joined, sum - joined.cycles, size);
        }
        whole.add(best);
      }
    }
    return whole;
  }

  Estimates estimates;

private:
  /// Ops with statements, that may be brought next to each other.
  struct Run {
    SmallVector<Operation *> units;
    bool canJoin = true;
  };

  /// Whether it may be in a task that writes no more than `written`.
  static bool canJoin(Operation *outer, const DenseSet<Value> &written) {
    WalkResult result = outer->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto statement = dyn_cast<StatementOp>(op)) {
        MatmulOp matmul = statement.getMatmul();
        bool needsPhases =
            matmul &&
            (mayOverflow(matmul) ||
             (matmul.getCubeTiles() && matmul.getCubeTilesAttr().getSplitK()));
        return needsPhases ? WalkResult::interrupt() : WalkResult::skip();
      }
      auto load = dyn_cast<LoadOp>(op);
      auto branch = dyn_cast<scf::IfOp>(op);
      bool isFine = load ? !written.contains(rootOf(load.getSource()))
                    : branch
                        ? branch.elseBlock() == nullptr
                        : isa<LoopOp, AllocOp>(op) || isMemoryEffectFree(op);
      return isFine ? WalkResult::advance() : WalkResult::interrupt();
    });
    return !result.wasInterrupted();
  }

  static SmallVector<Run> runsOf(Block &block) {
    DenseSet<Value> written = rootsWrittenBy(block.getParentOp());
    SmallVector<Run> runs;
    bool isOpen = false;
    for (Operation &op : block) {
      bool joins = canJoin(&op, written);
      bool isUnit =
          llvm::any_of(collect<StatementOp>(&op),
                       [](StatementOp each) { return !taskOf(each); });
      if (!joins || (isUnit && !isOpen))
        runs.push_back({{}, joins});
      if (isUnit)
        runs.back().units.push_back(&op);
      isOpen = joins && (isOpen || isUnit);
    }
    return runs;
  }

  /// L1 cannot be shared between an image and another matmul.
  static bool hasCrowdedImage(const Group &group) {
    SmallVector<MatmulOp> matmuls;
    for (const Uses *uses : group.members)
      if (MatmulOp matmul = StatementOp(uses->statement).getMatmul())
        matmuls.push_back(matmul);
    return matmuls.size() > 1 && llvm::any_of(matmuls, [](MatmulOp matmul) {
             return readsUnfolded(matmul);
           });
  }

  /// A task's buffers take the size of the largest, and a reshape relies on the
  /// real one.
  static bool reshapesVaryingBuffer(const Group &group) {
    return llvm::any_of(group.locals, [](Value local) {
      return isReshaped(local) &&
             llvm::any_of(sizesOf(local), [](const LinearForm &size) {
               return llvm::any_of(size.terms(), [](LinearForm::Term term) {
                 return !isa<func::FuncOp>(
                     term.atom.getParentBlock()->getParentOp());
               });
             });
    });
  }

  /// Notes that the plan's one task is all of each iteration of `loop`, if that
  /// is one.
  static Plan within(LoopOp loop, Plan plan) {
    if (loop && plan.tasks.size() == 1)
      plan.tasks.front()->loops.push_back(loop);
    return plan;
  }

  Plan together(ArrayRef<Operation *> units, double repeats) {
    Group group = uses.group(units);
    if (group.members.size() > kMostMembers || hasCrowdedImage(group) ||
        reshapesVaryingBuffer(group))
      return {INFINITY};
    SmallVector<Cut> cuts = group.findCuts();
    llvm::erase_if(cuts, [](const Cut &cut) {
      return !cut.isEven || cut.sizes.front() == 1;
    });
    auto [heights, cycles] = estimates.together(group, cuts, repeats);
    return {
        cycles,
        {std::make_shared<Task>(std::move(group), std::move(cuts), heights)}};
  }

  /// For a unit that is all of each of `repeats` parallel iterations.
  Plan plan(Operation *unit, double repeats, bool canJoin) {
    auto better = [](const Plan &a, const Plan &b) {
      return b.cycles < a.cycles ? b : a;
    };
    if (auto statement = dyn_cast<StatementOp>(unit)) {
      Plan alone{estimates.alone(*uses.of(statement), repeats)};
      return canJoin && estimates.isCompound(*uses.of(statement))
                 ? better(alone, together(unit, repeats))
                 : alone;
    }
    auto loop = dyn_cast<LoopOp>(unit);
    double trips = repeats * (loop ? static_cast<double>(tripsOf(loop)) : 1);
    SmallVector<Run> runs = runsOf(unit->getRegion(0).front());
    bool isShared = runs.size() == 1 && runs.front().canJoin &&
                    (loop ? loop.getParallel() : unit->getRegion(1).empty());
    if (isShared && runs.front().units.size() == 1 &&
        doesOnly(unit, runs.front().units.front()))
      return within(loop,
                    plan(runs.front().units.front(), trips, /*canJoin=*/true));

    Plan inTurn;
    for (Region &region : unit->getRegions())
      for (Block &block : region)
        inTurn.add(plan(block));
    inTurn.cycles *= trips;
    if (isShared)
      return better(inTurn, within(loop, together(runs.front().units, trips)));
    return canJoin ? better(inTurn, together(unit, repeats)) : inTurn;
  }

  UseCache uses;
};

} // namespace

/// The last two cuts that have a choice are a block's rows and columns.
static void takeForcedHeights(Task &task, Estimates &estimates,
                              const Choices &choices) {
  SmallVector<std::pair<int64_t *, SmallVector<int64_t>>> open;
  for (auto [cut, height] : llvm::zip_equal(task.cuts, task.heights))
    if (SmallVector<int64_t> options = estimates.heightsFor(task.group, cut, 1);
        options.size() > 1)
      open.emplace_back(&height, options);
  for (auto [name, entry] : llvm::zip(std::array{"block_rows", "block_columns"},
                                      MutableArrayRef(open).take_back(2))) {
    auto &[height, options] = entry;
    int64_t least = options.back();
    llvm::erase_if(options, [&, usual = *height](int64_t option) {
      return !llvm::isPowerOf2_64(option) ||
             (usual > 0 && (option > 4 * usual || 4 * option < usual));
    });
    if (int64_t forced = choices.forVectors(name, options)) {
      *height =
          llvm::divideCeilSigned(std::min(forced, kMaxRunTimeIndex), least) *
          least;
      task.isForced = true;
    }
  }
}

namespace {
struct FormTasks : ChoosingPass<impl::FormTasksBase<FormTasks>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    Choices choices = readChoices();
    for (LoopOp loop : collect<LoopOp>(getOperation()))
      if (llvm::any_of(collect<StatementOp>(loop),
                       [](StatementOp each) { return !taskOf(each); }))
        loop->setAttr(
            kWhySerialAttr,
            StringAttr::get(&getContext(), loop.getParallel()
                                               ? ""
                                               : whySerial(loop).value_or("")));
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      TaskPlanner planner(chipOf(kernel));
      Plan plan = planner.plan(kernel.front());
      for (const std::shared_ptr<Task> &task : plan.tasks)
        takeForcedHeights(*task, planner.estimates, choices);
      for (const std::shared_ptr<Task> &task : plan.tasks)
        buildTask(*task, planner.estimates);
    }
  }
};
} // namespace

std::unique_ptr<Pass> createFormTasks(Survey *survey) {
  return std::make_unique<FormTasks>(survey);
}

} // namespace fractile
