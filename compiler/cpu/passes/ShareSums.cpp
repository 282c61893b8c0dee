//===- ShareSums.cpp - Runs loops that only add up on all threads ---------===//
//
// Needs proved loops. A loop that is serial only because it adds into some
// tiles, or takes their minimum or maximum, is cut into chunks, each with sums
// of its own. The chunks follow from the shapes alone, so the threads do not
// change a result.
//
//   tile.loop %i in %n {          tile.loop parallel %c in %chunks {
//     s += f(x[i])          ->      own[c] = 0
//   }                               for i in chunk c: own[c] += f(x[i])
//                                 }
//                                 s += sum(own)
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Independence.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/passes/Cycles.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SHARESUMS
#include "compiler/cpu/Passes.h.inc"

constexpr int64_t kUsualChunks = 32;
/// A sum of more terms than this in turn would drift.
constexpr int64_t kLongestChunk = 256;
constexpr int64_t kMostSums = 1 << 18;
/// The label of a loop that promises its order.
constexpr llvm::StringLiteral kInOrder = "add_at";

static bool dependsOn(Value value, Value root, DenseSet<Value> &seen) {
  value = originOf(value);
  if (isa<TileType>(value.getType()))
    return llvm::any_of(leavesOf(value), [&](const Node &leaf) {
      return rootOf(leaf.tile) == root;
    });
  return seen.insert(value).second &&
         llvm::any_of(value.getDefiningOp()->getOperands(), [&](Value input) {
           return dependsOn(input, root, seen);
         });
}

/// The function of a statement `d = function(d, x)`, where `x` does not depend
/// on `d`.
static std::optional<Function> accumulationOf(StatementOp statement) {
  Access dest = Access::of(statement.getDest());
  Type type = getSignless(dest.elementType());
  auto sum = unconverted(statement.getSource(), type).getDefiningOp<ApplyOp>();
  if (!sum || sum.getType() != type || isNarrowFloat(type) ||
      type.isInteger(1) || dest.root != rootOf(dest.root) ||
      !llvm::is_contained(
          {Function::Add, Function::Sub, Function::Min, Function::Max},
          sum.getFunction()) ||
      sum.getIsUnsigned() != dest.elementType().isUnsignedInteger())
    return std::nullopt;
  bool subtracts = sum.getFunction() == Function::Sub;
  for (unsigned side = 0; side < (subtracts ? 1 : 2); ++side) {
    Value old = unconverted(sum.getInputs()[side], type);
    DenseSet<Value> seen;
    if (isa<TileType>(old.getType()) && !isComputed(old) &&
        Access::of(old) == dest &&
        !dependsOn(sum.getInputs()[1 - side], dest.root, seen))
      return subtracts ? Function::Add : sum.getFunction();
  }
  return std::nullopt;
}

namespace {
/// A tile that a loop only adds into.
struct SharedSums {
  static std::optional<SharedSums> of(LoopOp loop, Value root) {
    SharedSums sums;
    for (const Touch &touch : touchesOf(loop)) {
      if (rootOf(touch.tile) != root)
        continue;
      auto statement = dyn_cast<StatementOp>(touch.op->getParentOp());
      std::optional<Function> own =
          statement && rootOf(statement.getDest()) == root
              ? accumulationOf(statement)
              : std::nullopt;
      if (!own || (!sums.statements.empty() && own != sums.function))
        return std::nullopt;
      sums.function = *own;
      sums.statements.insert(statement);
    }
    sums.region = Access::of(StatementOp(sums.statements.front()).getDest());
    auto isFixed = [&](const LinearForm &form) {
      return form.isInvariantIn(loop);
    };
    bool isOneRegion =
        llvm::all_of(sums.statements,
                     [&](StatementOp each) {
                       return each->getParentOp() == loop &&
                              Access::of(each.getDest()) == sums.region;
                     }) &&
        llvm::all_of(sums.region.sizes, isFixed) &&
        llvm::all_of(
            sums.region.coordinates,
            [&](const Access::Coordinate &at) { return isFixed(at.offset); });
    if (!isOneRegion)
      sums.region = Access::of(root);
    // An outer loop may share out the rest of the root.
    if ((!isOneRegion && loop->getParentOfType<LoopOp>()) ||
        sums.region.rank() >= kMaxRank)
      return std::nullopt;
    return sums;
  }

  Function function = Function::Add;
  SetVector<StatementOp> statements;
  /// All that they touch.
  Access region;
  Value partial;
};

class Chunker : StatementBuilder {
public:
  Chunker(LoopOp serial, MutableArrayRef<SharedSums> all)
      : StatementBuilder(serial), serial(serial), all(all) {}

  /// The iterations of a chunk, unless cutting the loop gains nothing.
  std::optional<LinearForm> chooseLength() {
    double elements = 0;
    for (const SharedSums &sums : all)
      elements += std::transform_reduce(sums.region.sizes.begin(),
                                        sums.region.sizes.end(), 1.0,
                                        std::multiplies(), guessSize<double>);
    double cycles = cyclesOf(serial, isaOf(serial));
    // A chunk's own sums take a small part of its time.
    auto least = static_cast<int64_t>(std::clamp(
        8 * (elements + 64) * guessSize<double>(trips) / std::max(cycles, 1.0),
        1.0, 1e9));
    auto outer = serial->getParentOfType<LoopOp>();
    bool feedsThreads =
        cycles >= kWorthThreads && !(outer && outer.getParallel());
    if (elements > kMostSums || provablyAtMost(trips, least) ||
        (!feedsThreads && provablyAtMost(trips, 4 * kLongestChunk)))
      return std::nullopt;
    return max(min(ceilDivide(max(trips, 1), kUsualChunks), kLongestChunk),
               least);
  }

  void cut(const LinearForm &length) {
    mlir::emitRemark(serial.getLoc())
        << describeLoop(serial)
        << " only adds up, so it is cut into chunks with sums of their own, "
           "which threads can share";
    // The loop is moved, so it cannot mark the place.
    setInsertionPointAfter(serial);
    when(atMost(1, trips), [&] {
      LinearForm count = ceilDivide(max(trips, 1), length);
      for (SharedSums &sums : all) {
        Forms sizes{count};
        sizes.append(sums.region.sizes);
        sums.partial = alloc(sizes, sums.region.elementType());
      }
      auto chunks = LoopOp::create(*this, value(count));
      chunks.setParallel(true);
      chunks.setLabel("chunks");
      fill(chunks, length);
      setInsertionPointAfter(chunks);
      for (const SharedSums &sums : all)
        join(sums);
    });
  }

private:
  void fill(LoopOp chunks, const LinearForm &length) {
    serial->moveBefore(chunks.getBody()->getTerminator());
    StatementBuilder builder(serial);
    LinearForm chunk = LinearForm::ofAtom(chunks.getIndex());
    LinearForm first = builder.multiply(chunk, length);
    serial.getCountMutable().set(
        builder.value(builder.min(length, trips - first)));
    Value start = builder.value(first);
    for (const SharedSums &sums : all) {
      Access own = Access::of(sums.partial);
      own.select(0, chunk);
      Value neutral =
          builder.constant(neutralElementOf(sums.function, own.elementType()));
      Value dest = builder.view(own);
      builder.assign(builder.map({}, own.sizes, own.elementType(),
                                 [&](ValueRange) { return neutral; }),
                     dest);
      bool isWholeRoot = sums.region == Access::of(sums.region.root);
      for (StatementOp statement : sums.statements) {
        StatementBuilder(statement).rebuild(
            statement, {[&](Access &access, const Axes &) {
              if (access.root == sums.region.root)
                access = isWholeRoot ? seenThrough(own, access) : own;
            }});
        statement.erase();
      }
    }
    builder.setInsertionPointToStart(serial.getBody());
    auto index = arith::AddIOp::create(builder, start, serial.getIndex());
    serial.getIndex().replaceAllUsesExcept(index, index);
  }

  void join(const SharedSums &sums) {
    Type element = sums.region.elementType();
    Forms sizes = sizesOf(sums.partial);
    sizes.front() = 1;
    Value total = alloc(sizes, element);
    assign(ReduceOp::create(*this, typeOf(total), sums.function, sums.partial,
                            ArrayRef<int64_t>{0}, nullptr),
           total);
    Access only = Access::of(total);
    only.select(0, 0);
    Value dest = view(sums.region);
    assign(map({dest, view(only)}, only.sizes, element,
               [&](ValueRange x) {
                 return ApplyOp::create(*this, x.front().getType(),
                                        sums.function,
                                        element.isUnsignedInteger(), x);
               }),
           dest);
  }

  LoopOp serial;
  MutableArrayRef<SharedSums> all;
  LinearForm trips = LinearForm::of(serial.getCount());
};
} // namespace

static bool shareSums(LoopOp loop) {
  if (loop.getParallel() || llvm::any_of(collect<LoopOp>(loop), [](LoopOp own) {
        return own.getLabel() == kInOrder;
      }))
    return false;
  SmallVector<SharedSums, 2> all;
  for (Value root : sharedBuffersOf(loop)) {
    std::optional<SharedSums> sums = SharedSums::of(loop, root);
    if (!sums)
      return false;
    all.push_back(*sums);
  }
  Chunker chunker(loop, all);
  std::optional<LinearForm> length =
      all.empty() ? std::nullopt : chunker.chooseLength();
  if (length)
    chunker.cut(*length);
  return length.has_value();
}

namespace {
struct ShareSums : impl::ShareSumsBase<ShareSums> {
  void runOnOperation() override {
    // Outer loops first, which have the fewest sums for their work.
    SmallVector<LoopOp> loops = collect<LoopOp>(getOperation());
    SmallVector<LoopOp> cut;
    for (LoopOp loop : llvm::reverse(loops))
      if (llvm::none_of(
              cut, [&](LoopOp outer) { return outer->isAncestor(loop); }) &&
          shareSums(loop))
        cut.push_back(loop);
  }
};
} // namespace

} // namespace fractile
