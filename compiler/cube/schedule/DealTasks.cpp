//===- DealTasks.cpp - Deals a phase's tasks to its cores, and skews them -===//
//
// Needs scheduled phases, and guarantees that no task is left. A rehearsal
// lists the items with their weights, and each core goes through its share. If
// parts of the task lag, each iteration of its own loops is a step, and the
// steps of all a core's items form one pipeline, which fills and drains only
// once.
//
//   tile.loop %i in %n { cube.weigh ...; cube.enlist [%i] steps %m }
//   cube.phase block {
//     tile.loop %t in (cube.share + 3) {
//       %j, %i = cube.fetch %t;       what has lag 0
//       %j, %i = cube.fetch %t - 3;   what has lag 3
//
//===----------------------------------------------------------------------===//

#include "compiler/cube/Passes.h"
#include "compiler/cube/schedule/Rehearse.h"
#include "compiler/cube/tasks/Nest.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_DEALTASKS
#include "compiler/cube/Passes.h.inc"

/// Joins each region to the one before it, if they are for the same cores.
static void joinRegions(Operation *scope) {
  for (cube::OnOp region : collect<cube::OnOp>(scope)) {
    auto earlier = dyn_cast_if_present<cube::OnOp>(region->getPrevNode());
    if (!earlier || earlier.getUnit() != region.getUnit() ||
        earlier.getLag() != region.getLag())
      continue;
    region.getHalf().replaceAllUsesWith(earlier.getHalf());
    earlier.getBody()->getOperations().splice(
        earlier.getBody()->end(), region.getBody()->getOperations());
    region.erase();
  }
}

namespace {

class Dealer {
public:
  explicit Dealer(cube::TaskOp task)
      : task(task), phase(task->getParentOfType<cube::PhaseOp>()) {
    for (Operation *op = task->getParentOp(); op != phase;
         op = op->getParentOp())
      nest.insert(nest.begin(), op);
    for (Operation *op : nest)
      if (auto loop = dyn_cast<LoopOp>(op))
        indices.push_back(loop.getIndex());
    for (cube::OnOp region : collect<cube::OnOp>(task))
      lags.insert(static_cast<int64_t>(region.getLag()));
    if (lags.size() > 1)
      llvm::append_range(loops, task.getOps<LoopOp>());
    for (cube::TurnOp turn : collect<cube::TurnOp>(task))
      counters = std::max(counters, turn.getId() + 1);
  }

  void deal() {
    enlist();
    Operation *outermost = nest.empty() ? task.getOperation() : nest.front();
    IndexBuilder builder(outermost);
    builder.setLoc(task.getLoc());
    LinearForm share = ask<cube::ShareOp>(builder);
    builder.loop(share + *lags.rbegin(), [&](const LinearForm &now) {
      for (int64_t lag : lags)
        builder.when(builder.atMost(lag, now), [&] {
          builder.when(builder.atMost(now + 1, share + lag),
                       [&] { runStep(builder, now - lag, lag); });
        });
    });
    outermost->erase();
    joinRegions(phase);
  }

private:
  /// The first step of each of the task's loops, and then how many there are in
  /// all.
  Forms startsOf(IndexBuilder &builder, const IRMapping &copies) {
    Forms starts{0};
    for (LoopOp loop : loops)
      starts.push_back(
          starts.back() +
          builder.max(LinearForm::of(copies.lookupOrDefault(loop.getCount())),
                      0));
    return starts;
  }

  void enlist() {
    rehearse(phase, [&](Rehearsal &rehearsal, Operation *op) {
      if (isa<cube::WeighOp>(op))
        rehearsal.copy(op);
      if (op != task)
        return;
      IndexBuilder builder(phase);
      builder.restoreInsertionPoint(rehearsal.builder.saveInsertionPoint());
      LinearForm steps =
          builder.max(startsOf(builder, rehearsal.copies).back(), 1);
      cube::EnlistOp::create(
          builder,
          llvm::map_to_vector(
              indices,
              [&](Value index) { return rehearsal.copies.lookup(index); }),
          builder.value(steps));
    });
    for (cube::WeighOp weigh : collect<cube::WeighOp>(task))
      weigh.erase();
  }

  /// Builds what has this lag of one step.
  void runStep(IndexBuilder &builder, const LinearForm &number, int64_t lag) {
    auto fetch = cube::FetchOp::create(
        builder, SmallVector<Type>(1 + indices.size(), builder.getI64Type()),
        builder.value(number));
    LinearForm step = asIndex(builder, fetch.getResult(0));
    IRMapping copies;
    for (auto [index, answer] :
         llvm::zip_equal(indices, fetch.getResults().drop_front()))
      copies.map(index, builder.value(asIndex(builder, answer)));
    SmallVector<Operation *> bodies = nest;
    bodies.push_back(task);
    SmallVector<cube::TurnOp> turns;
    for (Operation *outer : bodies)
      for (Operation &op : outer->getRegion(0).front()) {
        // What follows the task in its loop is of no use to it.
        if (llvm::is_contained(bodies, &op) ||
            op.hasTrait<OpTrait::IsTerminator>())
          break;
        if (op.getNumRegions() > 0 && !loops.empty())
          continue;
        if (auto turn = dyn_cast<cube::TurnOp>(builder.clone(op, copies)))
          turns.push_back(turn);
      }
    if (!loops.empty())
      runPart(builder, step, copies, turns);
    keepOnly(fetch->getBlock(), lag);
  }

  /// Runs one iteration of the task's loops, and what lies just before or after
  /// it.
  void runPart(IndexBuilder &builder, const LinearForm &step, IRMapping &copies,
               ArrayRef<cube::TurnOp> turns) {
    Forms starts = startsOf(builder, copies);
    LinearForm last = builder.max(starts.back(), 1) - 1;
    // The task's own buffers move on to their next slots when it ends.
    builder.when(builder.atMost(last, step), [&] {
      for (cube::TurnOp turn : turns)
        builder.clone(*turn);
    });
    for (cube::TurnOp turn : turns)
      turn.getCountMutable().set(builder.value(0));
    auto between = [&](const LinearForm &first, const LinearForm &end,
                       function_ref<void()> body) {
      builder.when(
          builder.createOrFold<arith::AndIOp>(builder.atMost(first, step),
                                              builder.atMost(step + 1, end)),
          body);
    };
    const LinearForm *start = starts.begin();
    auto parts = llvm::filter_to_vector(
        llvm::make_pointer_range(*task.getBody()),
        [](Operation *op) { return op->getNumRegions() > 0; });
    for (ArrayRef<Operation *> rest = parts; !rest.empty();) {
      ArrayRef<Operation *> plain = rest.take_until(llvm::IsaPred<LoopOp>);
      rest = rest.drop_front(plain.size());
      LinearForm at = rest.empty() ? last : builder.min(*start, last);
      between(at, at + 1, [&] {
        for (Operation *op : plain)
          builder.clone(*op, copies);
      });
      if (rest.empty())
        break;
      auto loop = cast<LoopOp>(rest.consume_front());
      between(start[0], start[1], [&] {
        copies.map(loop.getIndex(), builder.value(step - *start));
        for (Operation &op : loop.getBody()->without_terminator())
          builder.clone(op, copies);
      });
      ++start;
    }
  }

  /// Each lag counts the slots of what it shares with others by itself.
  void keepOnly(Block *block, int64_t lag) {
    SmallVector<Operation *> ops;
    block->walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto region = dyn_cast<cube::OnOp>(op);
      if (region && std::cmp_not_equal(region.getLag(), lag)) {
        region.erase();
        return WalkResult::skip();
      }
      if (region)
        region.setLag(0);
      else
        ops.push_back(op);
      return region ? WalkResult::skip() : WalkResult::advance();
    });
    for (Operation *op : ops)
      if (auto turn = dyn_cast<cube::TurnOp>(op); turn && lags.size() > 1)
        turn.setId(turn.getId() +
                   counters *
                       (1 + std::distance(lags.begin(), lags.find(lag))));
  }

  cube::TaskOp task;
  cube::PhaseOp phase;
  /// Outermost first, and the indices of its loops.
  SmallVector<Operation *> nest;
  SmallVector<Value> indices;
  std::set<int64_t> lags{0};
  /// The task's own loops whose iterations are steps.
  SmallVector<LoopOp> loops;
  uint64_t counters = 0;
};

} // namespace

namespace {
struct DealTasks : impl::DealTasksBase<DealTasks> {
  void runOnOperation() override {
    for (cube::TaskOp task : collect<cube::TaskOp>(getOperation())) {
      if (!task->getParentOfType<cube::PhaseOp>()) {
        task.emitOpError("is in no phase; run cube-open-phases first");
        return signalPassFailure();
      }
      Dealer(task).deal();
    }
  }
};
} // namespace

} // namespace fractile
