//===- Distribute.cpp - Offers work to the threads ------------------------===//
//
// Needs planned statements and proved loops. Wraps parallel loops and
// statements that are worth waking threads for in `cpu.parallel`. The runtime
// picks the cuts, which fall between register tiles and never along K, so every
// element has the same bits on any number of threads.
//
//   out = a @ b   ->   cpu.parallel %strips x %panels {
//                      ^bb0(%top, %bottom, %left, %right):
//                        out[top:bottom, left:right] = a[...] @ b[...]
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/Blocks.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/passes/Cycles.h"
#include "compiler/target/Choices.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

#define GEN_PASS_DEF_DISTRIBUTE
#include "compiler/cpu/Passes.h.inc"

/// Inside a loop that is shared already, threads seldom need to share more.
constexpr double kWorthNesting = 10 * kWorthThreads;

/// With this many iterations, threads need no finer work inside them.
constexpr int64_t kPlenty = 256;

static int64_t asCost(double cycles) {
  return static_cast<int64_t>(std::clamp(cycles, 1.0, 1e15));
}

/// Where a move may be cut along `axis` without splitting a vector or a block.
static int64_t granuleOf(StatementOp statement, unsigned axis) {
  Access dest = Access::of(statement.getDest());
  int64_t block = dest.layoutAlong(axis).block;
  if (dest.runAlong(axis) == Access::kUnbroken && !statement.getReduction())
    return 256;
  return provablyAtMost(dest.sizes[axis], 63) && block == 1
             ? 1
             : std::lcm(block, 16);
}

static bool keepsToOneThread(const Choices &choices) {
  return choices.forVectors("vec_threads", {1}) == 1;
}

static void distributeStatement(StatementOp statement, const VectorIsa &isa,
                                const Choices &choices) {
  Access dest = Access::of(statement.getDest());
  MatmulOp matmul = statement.getMatmul();
  StatementBuilder builder(statement);

  // A move is cut along its longest axis alone.
  SmallVector<unsigned, 2> axes{0, 1};
  SmallVector<int64_t, 2> granules;
  std::array<int64_t, 3> cost{};
  if (matmul) {
    PlanAttr plan = planOf(matmul);
    if (!plan || plan.getThreads() == Sharing::None)
      return;
    granules = {plan.getMr(), plan.getNr()};
    auto mr = static_cast<double>(plan.getMr());
    auto nr = static_cast<double>(plan.getNr());
    double fetch = guessSize<double>(sizesOf(matmul.getLhs())[1]) *
                   kFetchCycles / static_cast<double>(isa.lanes);
    cost = {asCost(mr * nr * elementCycles(statement, isa)),
            asCost(mr * fetch / 4), asCost(nr * fetch)};
  } else {
    auto pieces = [&](unsigned axis) {
      ComputedOpInterface core = statement.getCore();
      return dest.sizes[axis] == 1 || (core && !core.findInputAlong(axis))
                 ? 0
                 : guessSize<double>(dest.sizes[axis]) /
                       static_cast<double>(granuleOf(statement, axis));
    };
    if (llvm::all_of(llvm::seq(dest.rank()),
                     [&](unsigned axis) { return pieces(axis) == 0; }) ||
        keepsToOneThread(choices))
      return;
    axes = {
        std::ranges::max(llvm::to_vector(llvm::seq(dest.rank())), {}, pieces)};
    granules = {granuleOf(statement, axes[0])};
    cost[0] = asCost(cyclesOf(statement, isa) / std::max(pieces(axes[0]), 1.0));
  }

  Forms extents{1, 1};
  for (auto [i, axis] : llvm::enumerate(axes))
    extents[i] = builder.ceilDivide(dest.sizes[axis], granules[i]);
  if (Sharing only = matmul ? planOf(matmul).getThreads() : Sharing::Any;
      only != Sharing::Any) {
    unsigned whole = only == Sharing::Rows ? 1 : 0;
    auto times = [&](int64_t cycles) {
      return asCost(static_cast<double>(cycles) *
                    guessSize<double>(extents[whole]));
    };
    cost[0] = times(cost[0]);
    cost[1 + whole] = times(cost[1 + whole]);
    extents[whole] = 1;
  }
  auto parallel = ParallelOp::create(builder, builder.value(extents[0]),
                                     builder.value(extents[1]), cost);
  builder.setInsertionPoint(parallel.getBody()->getTerminator());
  SmallVector<Span> spans;
  for (const LinearForm &size : dest.sizes)
    spans.push_back({0, size});
  for (auto [i, axis] : llvm::enumerate(axes)) {
    if (extents[i] == 1)
      continue;
    LinearForm begin = LinearForm::ofAtom(parallel.getBegin(i)) * granules[i];
    LinearForm end = LinearForm::ofAtom(parallel.getEnd(i)) * granules[i];
    spans[axis] = {begin, builder.min(end, dest.sizes[axis]) - begin};
  }
  Value part = builder.slice(statement.getDest(), spans);
  builder.assign(builder.slice(statement.getSource(), spans), part);
  if (matmul)
    emitRemark(matmul.getLoc()) << "the matmul is shared among threads";
  statement.erase();
}

/// The parallel loop that is all that `loop` does, if its count is the same
/// each time.
static LoopOp perfectlyNested(LoopOp loop) {
  auto busy = llvm::filter_to_vector(
      llvm::make_pointer_range(*loop.getBody()),
      [](Operation *op) { return !isMemoryEffectFree(op); });
  auto inner = busy.size() == 1 ? dyn_cast<LoopOp>(busy.front()) : nullptr;
  return inner && inner.getParallel() &&
                 LinearForm::of(inner.getCount()).isInvariantIn(loop)
             ? inner
             : nullptr;
}

/// Makes `loop` run over its range of one axis of `parallel`.
static void restrictTo(LoopOp loop, ParallelOp parallel, unsigned axis) {
  OpBuilder builder(loop);
  Location loc = loop.getLoc();
  loop.getCountMutable().set(arith::SubIOp::create(
      builder, loc, parallel.getEnd(axis), parallel.getBegin(axis)));
  builder.setInsertionPointToStart(loop.getBody());
  auto index = arith::AddIOp::create(builder, loc, parallel.getBegin(axis),
                                     loop.getIndex());
  loop.getIndex().replaceAllUsesExcept(index, index);
}

static void distribute(Block &block, const VectorIsa &isa,
                       const Choices &choices, double leastCycles);

static void distributeLoop(LoopOp loop, const VectorIsa &isa,
                           const Choices &choices) {
  LoopOp inner = perfectlyNested(loop);
  LinearForm rows = LinearForm::of(loop.getCount());
  LinearForm columns = inner ? LinearForm::of(inner.getCount()) : 1;
  double cellCycles = cyclesOf(loop, isa) / guessSize<double>(rows) /
                      guessSize<double>(columns);
  if (!provablyAtMost(kPlenty, rows) && !provablyAtMost(kPlenty, columns))
    distribute(*(inner ? inner : loop).getBody(), isa, choices, kWorthNesting);

  IndexBuilder builder(loop);
  auto parallel =
      ParallelOp::create(builder, builder.value(rows), builder.value(columns),
                         ArrayRef<int64_t>{asCost(cellCycles), 0, 0});
  loop->moveBefore(parallel.getBody()->getTerminator());
  restrictTo(loop, parallel, 0);
  if (inner)
    restrictTo(inner, parallel, 1);
  emitRemark(loop.getLoc()) << describeLoop(loop) << " is shared among threads";
}

/// Gives each thread its own part of one axis for all of a serial loop, as of
/// the channels of a recurrence or the columns of indexed adds.
static bool distributeAcross(LoopOp loop, const VectorIsa &isa) {
  DenseSet<Value> written = rootsWrittenBy(loop);
  if (!collect<CheckOp>(loop).empty() || !collect<MatmulOp>(loop).empty() ||
      llvm::any_of(collect<LoadOp>(loop), [&](LoadOp load) {
        return written.contains(rootOf(load.getSource()));
      }))
    return false;
  UseCache uses;
  Group group = uses.group(loop.getOperation());
  // What lives across the loop stays outside it.
  group.locals.remove_if(
      [&](Value local) { return !isDefinedIn(local, loop); });
  for (const Cut &cut : group.findCuts()) {
    int64_t granule = 16;
    for (const Uses *member : group.members)
      for (const Uses::Use &use : member->all)
        if (const auto *own = llvm::find(
                use.axes, cut.axisOf(member->statement).value_or(kMaxRank));
            own != use.axes.end())
          granule = std::lcm(
              granule,
              use.access.runAlong(own - use.axes.begin()) > 1
                  ? 64
                  : use.access.layoutAlong(own - use.axes.begin()).block);
    const LinearForm &size = cut.sizes.front();
    if (!cut.isEven || cut.axes.size() != group.members.size() ||
        provablyAtMost(size, 2 * granule - 1))
      continue;
    IndexBuilder builder(loop);
    LinearForm pieces = builder.ceilDivide(size, granule);
    auto parallel = ParallelOp::create(
        builder, builder.value(pieces), builder.value(1),
        ArrayRef<int64_t>{
            asCost(cyclesOf(loop, isa) / guessSize<double>(pieces)), 0,
            asCost(20 * guessSize<double>(LinearForm::of(loop.getCount())))});
    builder.setInsertionPoint(parallel.getBody()->getTerminator());
    LinearForm begin = LinearForm::ofAtom(parallel.getBegin(0)) * granule;
    LinearForm end =
        builder.min(LinearForm::ofAtom(parallel.getEnd(0)) * granule, size);
    emitRemark(loop.getLoc()) << "threads each run " << describeLoop(loop)
                              << " on their own part of an axis";
    moveIntoBlock(group, Slab{&cut, {begin, end - begin}},
                  builder.saveInsertionPoint());
    return true;
  }
  return false;
}

static void distribute(Block &block, const VectorIsa &isa,
                       const Choices &choices, double leastCycles) {
  auto worthy = llvm::filter_to_vector(
      llvm::make_pointer_range(block),
      [&](Operation *op) { return cyclesOf(op, isa) >= leastCycles; });
  for (Operation *op : worthy) {
    auto loop = dyn_cast<LoopOp>(op);
    if (auto statement = dyn_cast<StatementOp>(op))
      distributeStatement(statement, isa, choices);
    else if (loop && loop.getParallel() && !keepsToOneThread(choices))
      distributeLoop(loop, isa, choices);
    else if (!loop || leastCycles > kWorthThreads ||
             keepsToOneThread(choices) || !distributeAcross(loop, isa))
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          distribute(inner, isa, choices, leastCycles);
  }
}

namespace {
struct Distribute : ChoosingPass<impl::DistributeBase<Distribute>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<func::FuncOp>())
      distribute(kernel.front(), isaOf(kernel), readChoices(), kWorthThreads);
  }
};
} // namespace

std::unique_ptr<Pass> createDistribute(Survey *survey) {
  return std::make_unique<Distribute>(survey);
}

} // namespace fractile
