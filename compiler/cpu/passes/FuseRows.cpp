//===- FuseRows.cpp - Runs a chain of statements a few rows at a time -----===//
//
// Needs statements. Where consecutive statements without matmuls pass a large
// temporary along or read the same large tile, and each row of theirs depends
// on that row alone, they go into one loop over blocks of rows. The temporaries
// shrink to a block, and stay in the cache. A reduction across the rows joins
// in too, by adding up the blocks' results; `cpu-share-sums` then frees the
// loop.
//
//   m = amax(x, 1)             tile.loop parallel %i in %blocks {
//   e = exp(x - m)       ->      m = amax(x[block i], 1)
//   out = e / sum(e, 1)          e = exp(x[block i] - m)  ...
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/passes/Siblings.h"
#include "compiler/target/Choices.h"
#include "compiler/vector/VectorBuilder.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FUSEROWS
#include "compiler/cpu/Passes.h.inc"

/// Keeps the search, which is quadratic, short.
constexpr size_t kMostStatements = 64;

/// The bytes of a block along an axis on which memory is contiguous.
constexpr int64_t kLeastRun = 256;

constexpr int64_t kLeastSummedRows = 4;
/// A buffer larger than this is gone from the nearer caches when it is used
/// again.
constexpr double kFarBytes = 256 << 10;

/// A size without a bound is taken to be this, which is more than `guessSize`:
/// too low a guess would leave a large buffer whole.
constexpr int64_t kGuess = 1 << 12;

static int64_t guess(const LinearForm &size) {
  return std::max<int64_t>(upperBound(size).value_or(kGuess), 1);
}

/// Without a table's last axes, if `rank` is that of its statement.
static double bytesOf(Value tile, size_t rank = kMaxRank) {
  auto bytes = static_cast<double>(typeOf(tile).getElementBytes());
  Forms sizes = sizesOf(tile);
  for (const LinearForm &size : ArrayRef(sizes).take_front(rank))
    bytes *= static_cast<double>(guess(size));
  return bytes;
}

/// Whether blocks along `axis` each take a short piece of many rows.
static bool cutsLines(const Access &access, unsigned axis) {
  int64_t pitch = access.pitchAlong(axis);
  double rows = 1;
  for (unsigned other : llvm::seq(access.rank()))
    if (access.pitchAlong(other) > pitch)
      rows *= static_cast<double>(guess(access.sizes[other]));
  return pitch > 0 && pitch < kLeastRun && rows > 16;
}

/// The sizes of a statement's loops.
static Forms domainOf(StatementOp statement) {
  ReduceOp reduce = statement.getReduction();
  return sizesOf(reduce ? reduce.getSource() : statement.getDest());
}

namespace {

/// A statement, and the axis of it that is cut into blocks.
struct Member {
  StatementOp statement;
  unsigned axis;

  /// Whether it reduces that axis, and so adds up the blocks' results.
  bool crosses() {
    ReduceOp reduce = statement.getReduction();
    return reduce && std::cmp_equal(reduce.getAxes().front(), axis);
  }
};

/// How the accesses to one buffer move from row to row.
struct Use {
  /// The root, or the reshape of it, that they go through.
  Value through = {};
  std::optional<unsigned> rootAxis = {};
  Access::Coordinate coordinate = {};
  bool isUniform = true;
  bool isRead = false;
  bool isWritten = false;
  bool isSummed = false;
  bool isTemporary = false;
  double bytes = 0;
};

using Uses = llvm::SmallMapVector<Value, Use, 4>;

class Chain {
public:
  explicit Chain(LinearForm rows) : rows(std::move(rows)) {}

  /// Adds the statement, if blocks stay independent with it. That costs in
  /// proportion to the statement, not to the chain.
  bool add(StatementOp statement, unsigned axis) {
    bool crosses = Member{statement, axis}.crosses();
    SmallVector<Node, 4> nodes = nodesOf(
        crosses ? statement.getReduction().getSource() : statement.getSource());
    Uses changed;
    if (!crosses)
      nodes.push_back({statement.getDest(), ownAxes(statement.getDest())});
    else if (Value sums = rootOf(statement.getDest());
             uses.contains(sums) ||
             bytesOf(statement.getDest()) > kFarBytes / 4 ||
             Access::of(statement.getDest()).root != sums ||
             statement.getDest().getType().getElementType().isInteger(1))
      return false;
    else
      changed[sums] = {.isUniform = false, .isWritten = true, .isSummed = true};
    bool hasRows = false;
    for (const Node &node : nodes) {
      if (node.axes[axis] == kContracted)
        return false;
      hasRows |= sizesOf(node.tile)[axis] == rows;
      if (!isComputed(node.tile) &&
          !note(changed, node.tile, axis, !crosses && &node == &nodes.back()))
        return false;
    }
    if (!hasRows)
      return false;
    members.push_back({statement, axis});
    bytesWritten += bytesOf(statement.getDest());
    own.insert(statement);
    for (auto &[root, use] : changed) {
      if (uses.contains(root) && use.isUniform && use.bytes > kFarBytes)
        bytesReused += use.bytes;
      bool was = std::exchange(use.isTemporary, isTemporary(root, use));
      if (was != use.isTemporary)
        temporaryBytes += was ? -bytesOf(root) : bytesOf(root);
      uses[root] = std::move(use);
    }
    return true;
  }

  /// The buffers that only the chain uses, with their axis of rows.
  SmallVector<std::pair<AllocOp, unsigned>> temporaries() const {
    SmallVector<std::pair<AllocOp, unsigned>> found;
    for (const auto &[root, use] : uses)
      if (use.isTemporary)
        found.emplace_back(root.getDefiningOp<AllocOp>(),
                           use.rootAxis.value_or(0));
    return found;
  }

  LinearForm rows;
  SmallVector<Member> members;
  double bytesWritten = 0;
  double bytesReused = 0;
  double temporaryBytes = 0;

private:
  bool isTemporary(Value root, const Use &use) const {
    auto alloc = root.getDefiningOp<AllocOp>();
    return alloc && !alloc.getResultNumber() && use.isWritten &&
           !use.isSummed && use.coordinate.offset == 0 &&
           use.coordinate.walk.step == 1 &&
           alloc->getBlock() == members.front().statement->getBlock() &&
           isOnlyUsedHere(alloc);
  }

  bool isOnlyUsedHere(Value tile) const {
    return llvm::all_of(tile.getUsers(), [&](Operation *user) {
      auto view = dyn_cast<ViewOp>(user);
      return view ? isOnlyUsedHere(view) : own.contains(user->getParentOp());
    });
  }

  bool note(Uses &changed, Value tile, unsigned axis, bool writes) const {
    Access access = Access::of(tile);
    Value root = rootOf(tile);
    Use now{access.root, access.rootAxisOf(axis), {}};
    if (now.rootAxis)
      now.coordinate = access.coordinates[*now.rootAxis];
    const auto *known = uses.find(root);
    Use &use =
        changed.try_emplace(root, known != uses.end() ? known->second : now)
            .first->second;
    use.isUniform &= now.rootAxis && now.rootAxis == use.rootAxis &&
                     access.root == use.through && !goesThroughUnfold(tile) &&
                     now.coordinate.offset == use.coordinate.offset &&
                     now.coordinate.walk.step == use.coordinate.walk.step;
    use.isWritten |= writes;
    // Writing another part reuses nothing, and narrow columns cost more than a
    // second pass.
    use.bytes =
        access.isIota() || (writes && !use.isRead) || cutsLines(access, axis)
            ? 0
            : std::min(bytesOf(access.root), bytesOf(tile));
    use.isRead |= !writes;
    return use.isUniform || !use.isWritten;
  }

  Uses uses;
  DenseSet<Operation *> own;
};

class ChainFuser : StatementBuilder {
public:
  ChainFuser(const Chain &chain, const Choices &choices)
      : StatementBuilder(chain.members.back().statement), chain(chain),
        choices(choices), l1(isaOf(chain.members.back().statement).l1) {}

  /// Gives the loop's body if it takes a single row.
  Block *fuse() {
    int64_t height = chooseHeight();
    SmallVector<Member> sums = llvm::filter_to_vector(
        chain.members, [](Member member) { return member.crosses(); });
    for (auto [statement, axis] : sums) {
      Value neutral = constant(statement.getReduction().getNeutralElement());
      assign(map({}, sizesOf(statement.getDest()),
                 statement.getDest().getType().getElementType(),
                 [&](ValueRange) { return neutral; }),
             statement.getDest());
    }
    auto blocks = LoopOp::create(*this, value(ceilDivide(chain.rows, height)));
    blocks.setParallel(sums.empty());
    blocks.setLabel("rows");
    setInsertionPoint(blocks.getBody()->getTerminator());
    top = LinearForm::ofAtom(blocks.getIndex()) * height;
    size = knownDivisor(chain.rows) % height == 0
               ? height
               : min(height, chain.rows - top);

    for (auto [buffer, axis] : chain.temporaries()) {
      Forms sizes = sizesOf(buffer);
      sizes[axis] = size;
      AllocOp small = alloc(sizes, buffer.getType().getElementType());
      small.setStorageAttr(buffer.getStorageAttr());
      shrunk[buffer] = small;
    }
    SmallVector<Member> block;
    for (Member member : chain.members)
      block.push_back({narrow(member), member.axis});

    // One nest goes over all its memory at once, which the hardware follows.
    if (Siblings::startOf(llvm::map_to_vector(block, [](Member member) {
          return member.statement;
        })).statements.size() < block.size())
      prefetch(block, height);
    emitRemark() << chain.members.size() << " statements run together on "
                 << height << (height > 1 ? " rows" : " row")
                 << " at a time, with no full-size temporary";
    for (Member member : chain.members)
      member.statement.erase();
    for (Value buffer : shrunk.keys())
      eraseIfUnused(buffer.getDefiningOp<AllocOp>());
    return height == 1 ? blocks.getBody() : nullptr;
  }

private:
  StatementOp narrow(Member member) {
    auto edit = [&](Access &access, const Axes &) {
      Value small = shrunk.lookup(access.root);
      access.slice(member.axis, small ? 0 : top, size);
      if (small)
        access.root = small;
    };
    if (!member.crosses())
      return rebuild(member.statement, {edit});
    Value dest = member.statement.getDest();
    Type element = typeOf(dest).getElementType();
    Value own = alloc(sizesOf(dest), element);
    StatementOp partial = assign(rebuild(member.statement.getSource(), {edit}),
                                 own, member.statement);
    assign(map({dest, own}, sizesOf(dest), element,
               [&](ValueRange x) {
                 return ApplyOp::create(*this, x.front().getType(),
                                        partial.getReduction().getFunction(),
                                        element.isUnsignedInteger(), x);
               }),
           dest);
    return partial;
  }

  /// One statement waits for the inputs and another for the outputs, so the one
  /// that computes most fetches them meanwhile: the next block's inputs, and
  /// this block's outputs.
  void prefetch(ArrayRef<Member> block, int64_t height) {
    auto work = [](const Member &member) {
      StatementOp statement = member.statement;
      return bytesOf(statement.getDest()) *
             static_cast<double>(costOfMaps(statement.getSource()));
    };
    auto [busiest, axis] = std::ranges::max(block, {}, work);
    // The next block would evict one that is this large.
    if (busiest.getDest().getType().hasStaticShape() &&
        bytesOf(busiest.getDest()) > kFarBytes / 2)
      return;
    Forms sizes = sizesOf(busiest.getDest());
    SmallVector<Access, 2> upcoming;
    auto add = [&](Value tile, unsigned rowAxis, int64_t ahead) {
      Access access = Access::of(tile);
      if (rowAxis != axis || access.sizes != sizes ||
          !access.rootAxisOf(axis) || access.runAlong(access.rank() - 1) == 1 ||
          access.root.getParentBlock() == getInsertionBlock())
        return;
      access.slice(axis, ahead, sizes[axis]);
      access.padded = true;
      if (!llvm::is_contained(upcoming, access))
        upcoming.push_back(access);
    };
    for (Member member : block) {
      for (const Node &leaf : leavesOf(member.statement.getSource()))
        add(leaf.tile, member.axis, height);
      add(member.statement.getDest(), member.axis,
          member.statement->isBeforeInBlock(busiest) ||
                  member.statement == busiest
              ? height
              : 0);
    }
    InsertionGuard guard(*this);
    setInsertionPoint(busiest);
    for (const Access &access : upcoming)
      busiest.getMove().getUpcomingMutable().append(view(access));
  }

  /// As many rows as leave each tile of a block a quarter of L1.
  int64_t chooseHeight() const {
    auto rows = static_cast<double>(guess(chain.rows));
    double widest = 1;
    int64_t least = 1;
    for (auto [statement, axis] : chain.members) {
      SmallVector<Node, 4> nodes = leavesOf(statement.getSource());
      nodes.push_back({statement.getDest(), {}});
      // Each block's results are added to the others'.
      if (Member{statement, axis}.crosses())
        least = std::max(least, kLeastSummedRows);
      for (const Node &node : nodes) {
        Access access = Access::of(node.tile);
        widest = std::max(
            widest,
            bytesOf(node.tile, statement.getDest().getType().getRank()) / rows);
        least = std::max(least, access.layoutAlong(axis).block);
        if (cutsLines(access, axis) &&
            std::min(bytesOf(access.root), bytesOf(node.tile)) >
                rows * kLeastRun)
          least = std::max(least, kLeastRun / access.pitchAlong(axis));
      }
    }
    auto fit = static_cast<uint64_t>(static_cast<double>(l1) / 4 / widest);
    if (int64_t forced = choices.forVectors(
            "vec_rows", sizesUpTo(guess(chain.rows), least, 256)))
      fit = forced;
    return std::max(static_cast<int64_t>(llvm::bit_floor(fit)), least);
  }

  const Chain &chain;
  const Choices &choices;
  int64_t l1;
  /// The rows of the current block.
  LinearForm top, size;
  DenseMap<Value, Value> shrunk;
};

} // namespace

/// Of the chains that start with the first statement, the one that saves most.
static std::optional<Chain> findChain(ArrayRef<StatementOp> run,
                                      double leastBytes) {
  std::optional<Chain> best;
  StatementOp first = run.front();
  for (auto [axis, rows] : llvm::enumerate(domainOf(first))) {
    Chain chain(rows);
    if (provablyAtMost(rows, 1) || !chain.add(first, axis))
      continue;
    for (StatementOp statement : run.drop_front().take_front(kMostStatements)) {
      if (llvm::none_of(
              llvm::seq<unsigned>(statement.getDest().getType().getRank()),
              [&](unsigned own) { return chain.add(statement, own); }))
        break;
      if (chain.bytesWritten + chain.bytesReused <= leastBytes)
        continue;
      if (double bytes = chain.temporaryBytes + chain.bytesReused;
          bytes > leastBytes) {
        best = chain;
        leastBytes = bytes;
      }
    }
  }
  return best;
}

static void fuseRows(Block &block, int64_t l1, const Choices &choices) {
  // Runs of statements with nothing between them that reads, writes or stops.
  SmallVector<SmallVector<StatementOp>> runs(1);
  for (Operation &op : block) {
    auto statement = dyn_cast<StatementOp>(op);
    if (statement && !statement.getMatmul())
      runs.back().push_back(statement);
    else if (!isa<AllocOp>(op) && !isMemoryEffectFree(&op) &&
             !runs.back().empty())
      runs.emplace_back();
  }
  for (ArrayRef<StatementOp> run : runs)
    while (run.size() > 1) {
      std::optional<Chain> chain = findChain(run, static_cast<double>(l1));
      run = run.drop_front(chain ? chain->members.size() : 1);
      if (!chain)
        continue;
      // One row of a tile of many axes may be large still.
      if (Block *oneRow = ChainFuser(*chain, choices).fuse())
        fuseRows(*oneRow, l1, choices);
    }
}

namespace {
struct FuseRows : ChoosingPass<impl::FuseRowsBase<FuseRows>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    SmallVector<Block *> blocks;
    getOperation().walk([&](Block *block) {
      if (!isa<MapOp, StatementOp>(block->getParentOp()))
        blocks.push_back(block);
    });
    Choices choices = readChoices();
    for (Block *block : blocks)
      fuseRows(*block, isaOf(getOperation()).l1, choices);
  }
};
} // namespace

std::unique_ptr<Pass> createFuseRows(Survey *survey) {
  return std::make_unique<FuseRows>(survey);
}

} // namespace fractile
