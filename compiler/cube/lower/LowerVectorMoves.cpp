//===- LowerVectorMoves.cpp - Makes vector programs of moves --------------===//
//
// Needs statements without matmuls, whose reductions have one axis. Each
// becomes a phase on the vector cores, in tiles of two axes. Those are the
// user's, or else the largest whose live buffers fit UB twice over.
//
//   for each tile that falls to this core:
//     copy each leaf from GM to UB; compute from UB to UB; copy to GM
//
// A reduction goes over the tiles along its axis before it copies to GM. A long
// sum of floats carries into further accumulators, so that none drifts.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/lower/PhaseBuilder.h"
#include "compiler/cube/lower/VectorSteps.h"
#include "compiler/target/Choices.h"
#include "compiler/target/Diagnostics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERVECTORMOVES
#include "compiler/cube/Passes.h.inc"

using cube::Space;
using runtime::cube::kBlockBytes;

/// An accumulator takes this many terms before it carries into the next.
constexpr int64_t kRun = 16;
constexpr int64_t kMostCarries = 4;

static int64_t bytesOf(Type element) {
  return (element.getIntOrFloatBitWidth() + 7) / 8;
}

static Access withTwoAxes(Value tile) {
  Access access = Access::of(tile);
  access.sizes.resize(std::max(access.rank(), 2U), 1);
  return access;
}

namespace {

class VectorProgram : PhaseBuilder {
public:
  VectorProgram(StatementOp statement, int64_t repeats, const Choices &choices)
      : PhaseBuilder(statement, cube::Unit::Vector), statement(statement),
        choices(choices), repeats(repeats), reduction(statement.getReduction()),
        tree(reduction ? reduction.getSource() : statement.getSource()),
        element(statement.getDest().getType().getElementType()),
        program(tree, element),
        sizes(withTwoAxes(reduction ? tree : statement.getDest()).sizes),
        steps(sizes.size(), 1),
        capacity(chipOf(phase).bytes[toRuntime(Space::UB)]) {}

  LogicalResult generate() {
    ensure(!reduction || reduction.getAxes().size() == 1,
           "a reduction has one axis");
    chooseAxes();
    if (!chooseTile() && failed(takeUsersTile()))
      return failure();
    makeRoomForCarries();
    Forms counts;
    for (auto [axis, size] : llvm::enumerate(sizes))
      counts.push_back(isReduced(axis) ? 1 : ceilDivide(size, steps[axis]));
    forEachItem(counts, [&](const Forms &point) {
      for (auto [number, size, step] : llvm::zip_equal(point, sizes, steps))
        spans.push_back({number * step, min(step, size - number * step)});
      Value result = reduction ? accumulate() : evaluate();
      copy(result, window(), inGm(statement.getDest()));
    });
    return success();
  }

private:
  bool isReduced(size_t axis) {
    return reduction &&
           reduction.getAxes().front() == static_cast<int64_t>(axis);
  }

  int64_t boundOf(unsigned axis) {
    return std::clamp<int64_t>(upperBound(sizes[axis]).value_or(kMaxElements),
                               1, kMaxElements);
  }

  /// Rows of UB run along the grain of GM, and pile up along the reduced axis
  /// or else the longest.
  void chooseAxes() {
    SmallVector<Node, 4> leaves = leavesOf(tree);
    Access guide =
        withTwoAxes(reduction && !leaves.empty() ? leaves.front().tile
                                                 : statement.getDest());
    SmallVector<unsigned> axes = llvm::to_vector(llvm::seq(guide.rank()));
    columnAxis = std::ranges::min(axes, {}, [&](unsigned axis) {
      return std::tuple(boundOf(axis) == 1, !guide.rootAxisOf(axis),
                        guide.pitchAlong(axis));
    });
    llvm::erase(axes, columnAxis);
    rowAxis = std::ranges::max(axes, {}, [&](unsigned axis) {
      return std::pair(isReduced(axis), boundOf(axis));
    });
  }

  /// The bytes of UB that one slot of every buffer takes.
  int64_t footprint(int64_t rows, int64_t columns) {
    auto bytes = [](int64_t height, int64_t width, Type type) {
      return height * static_cast<int64_t>(
                          llvm::alignTo(width * bytesOf(type), kBlockBytes));
    };
    int64_t total = 0;
    for (Type type : program.buffers())
      total += bytes(rows, columns, type);
    if (reduction)
      total += (1 + carries) * (isReduced(rowAxis) ? bytes(1, columns, element)
                                                   : bytes(rows, 1, element));
    return total;
  }

  /// Gives whether a tiling had a say.
  bool chooseTile() {
    auto share = static_cast<double>(repeats) /
                 static_cast<double>(chipOf(phase).vectorCores);
    for (unsigned axis : llvm::seq(sizes.size()))
      share *= static_cast<double>(boundOf(axis));
    // Rows of this many elements are whole blocks in every dtype.
    int64_t room = capacity / 2 / footprint(1, kBlockBytes) * kBlockBytes;
    // Below some thousands of elements a transfer is all latency.
    auto elements = static_cast<int64_t>(
        std::min(std::max(share, 2048.0), static_cast<double>(room)));
    int64_t forcedSize =
        choices.forVectors("vec_size", sizesUpTo(2 * room, 512, 2 * room));
    if (forcedSize > 0)
      elements = std::min(forcedSize, 2 * room);
    // Cores cannot share the reduced axis, so they need the other one cut.
    int64_t width = isReduced(rowAxis)
                        ? std::max(elements / boundOf(rowAxis), 4 * kBlockBytes)
                        : elements;
    int64_t forcedWidth = choices.forVectors(
        "vec_columns", sizesUpTo(boundOf(columnAxis), 64, 2 * room));
    if (forcedWidth > 0)
      width = forcedWidth;
    int64_t blocks = std::clamp<int64_t>(
        std::min(width, elements) / kBlockBytes, 1,
        llvm::divideCeilSigned(boundOf(columnAxis), kBlockBytes));
    steps[columnAxis] = blocks * kBlockBytes;
    steps[rowAxis] =
        std::clamp<int64_t>(elements / steps[columnAxis], 1, boundOf(rowAxis));
    return forcedSize > 0 || forcedWidth > 0;
  }

  /// The user's sizes go with the last axes.
  LogicalResult takeUsersTile() {
    ArrayRef<int64_t> asked =
        statement.getMove().getVecTiles().value_or(ArrayRef<int64_t>());
    if (asked.empty())
      return success();
    auto sizeOn = [&](unsigned axis) {
      int64_t at = axis + std::ssize(asked) - typeOf(tree).getRank();
      return at < 0 || at >= std::ssize(asked)
                 ? 1
                 : std::min({asked[at], boundOf(axis), capacity});
    };
    int64_t rows = sizeOn(rowAxis);
    int64_t columns = sizeOn(columnAxis);
    int64_t bytes = footprint(rows, columns);
    if (bytes <= capacity) {
      steps[rowAxis] = rows;
      steps[columnAxis] = columns;
      return success();
    }
    // A plain copy or fill is no vector op, so the tile is only a hint to it.
    if (!reduction && costOfMaps(tree) == 0)
      return success();
    SmallVector<int64_t> fitting(steps);
    fitting.resize(std::max<int64_t>(typeOf(tree).getRank(), 1));
    return emitCapacityError(
        statement.getLoc(),
        llvm::formatv(
            "UB needs {0} bytes for {1} live tiles of {2} x {3} and has {4}",
            bytes, program.buffers().size(), rows, columns, capacity),
        llvm::formatv("Lower the sizes in set_vec_tile_shapes; ({0}) fits.",
                      llvm::iterator_range(fitting)));
  }

  void makeRoomForCarries() {
    if (!reduction || reduction.getFunction() != Function::Add ||
        !element.isF32())
      return;
    unsigned axis = isReduced(rowAxis) ? rowAxis : columnAxis;
    for (int64_t terms = boundOf(axis) / steps[axis];
         terms > 2 * kRun && carries < kMostCarries; terms /= kRun)
      ++carries;
    while (carries > 0 &&
           footprint(steps[rowAxis], steps[columnAxis]) > capacity) {
      int64_t &longer =
          steps[steps[rowAxis] > steps[columnAxis] ? rowAxis : columnAxis];
      if (longer == 1)
        return;
      longer /= 2;
    }
  }

  Forms window() { return {0, 0, spans[rowAxis].size, spans[columnAxis].size}; }

  /// The current tile of a leaf or of the destination.
  Access current(Value tile) {
    Access access = withTwoAxes(tile);
    for (auto [axis, span] : llvm::enumerate(spans))
      access.slice(axis, span.offset, span.size);
    for (unsigned axis = access.rank(); axis-- > 0;)
      if (axis != rowAxis && axis != columnAxis)
        access.select(axis, 0);
    if (rowAxis > columnAxis)
      access.swapAxes(0, 1);
    return access;
  }

  Value inGm(Value tile) { return view(current(tile)); }

  void load(Value leaf, Value dest) {
    Access access = current(leaf);
    if (!access.isIota()) {
      copy(view(access), {}, dest);
      return;
    }
    const auto &[first, walk] = access.coordinates.front();
    cube::IotaOp::create(*this, dest, value(access.sizes[0]),
                         value(access.sizes[1]), value(first),
                         ArrayRef<int64_t>{walk.axis == 0 ? walk.step : 0,
                                           walk.axis == 1 ? walk.step : 0});
  }

  Value evaluate() {
    SmallVector<Value> buffers =
        llvm::map_to_vector(program.buffers(), [&](Type type) {
          return buffer(Space::UB, steps[rowAxis], steps[columnAxis], type);
        });
    Value rows = value(spans[rowAxis].size);
    Value columns = value(spans[columnAxis].size);
    for (VectorSteps::Step step : program.steps()) {
      Value dest = buffers[step.buffer];
      SmallVector<Value> inputs =
          llvm::map_to_vector(step.inputs, [&](size_t input) {
            return buffers[program.steps()[input].buffer];
          });
      if (step.leaf)
        load(step.leaf, dest);
      else if (step.constant)
        cube::FillOp::create(*this, dest, rows, columns, step.constant);
      else if (step.apply)
        cube::ApplyOp::create(
            *this, step.apply.getLoc(), step.apply.getFunction(),
            step.apply.getIsUnsigned(), inputs, dest, rows, columns);
      else
        copy(inputs.front(), window(), dest);
    }
    return buffers[program.steps().back().buffer];
  }

  Value accumulate() {
    bool isDown = isReduced(rowAxis);
    unsigned axis = isDown ? rowAxis : columnAxis;
    SmallVector<Value> accs;
    for (int64_t level = 0; level <= carries; ++level)
      accs.push_back(buffer(Space::UB, isDown ? 1 : steps[rowAxis],
                            isDown ? steps[columnAxis] : 1, element));
    auto clear = [&](Value acc) {
      cube::FillOp::create(*this, acc, value(spans[rowAxis].size),
                           value(spans[columnAxis].size),
                           reduction.getNeutralElement());
    };
    auto fold = [&](Value elements, Value acc) {
      cube::ReduceOp::create(*this, reduction.getLoc(), reduction.getFunction(),
                             element.isUnsignedInteger(), elements, acc,
                             value(spans[rowAxis].size),
                             value(spans[columnAxis].size), isDown ? 0 : 1);
    };
    auto forEachCarry = [&](function_ref<void(Value)> visit) {
      if (carries > 0)
        when(atMost(kRun * steps[axis] + 1, sizes[axis]),
             [&] { llvm::for_each(llvm::drop_begin(accs), visit); });
    };
    spans[axis] = {0, 1};
    clear(accs.front());
    forEachCarry(clear);
    forEachBlock(sizes[axis], steps[axis],
                 [&](const LinearForm &start, const LinearForm &size) {
                   for (int64_t level = 0, period = kRun; level < carries;
                        ++level, period *= kRun) {
                     LinearForm done = max(divide(start, steps[axis]), 1);
                     when(atMost(done, divide(done, period) * period), [&] {
                       fold(accs[level], accs[level + 1]);
                       clear(accs[level]);
                     });
                   }
                   spans[axis] = {start, size};
                   fold(evaluate(), accs.front());
                 });
    spans[axis] = {0, 1};
    forEachCarry([&](Value acc) { fold(acc, accs.front()); });
    return accs.front();
  }

  StatementOp statement;
  const Choices &choices;
  int64_t repeats;
  ReduceOp reduction;
  /// The maps that are evaluated on each tile.
  Value tree;
  Type element;
  VectorSteps program;
  Forms sizes;
  /// The tile's size along each axis.
  SmallVector<int64_t> steps;
  int64_t capacity;
  /// The accumulators of a reduction, after its first.
  int64_t carries = 0;
  unsigned rowAxis = 0;
  unsigned columnAxis = 1;
  /// The current tile.
  SmallVector<Span> spans;
};

} // namespace

namespace {
struct LowerVectorMoves
    : ChoosingPass<impl::LowerVectorMovesBase<LowerVectorMoves>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    Choices choices = readChoices();
    for (StatementOp statement : collect<StatementOp>(getOperation())) {
      if (statement.getMatmul()) {
        statement.emitOpError(
            "still has a matmul; run cube-lower-matmuls first");
        return signalPassFailure();
      }
      if (failed(VectorProgram(statement, repeatsOf(statement), choices)
                     .generate()))
        return signalPassFailure();
      statement.erase();
    }
  }
};
} // namespace

std::unique_ptr<Pass> createLowerVectorMoves(Survey *survey) {
  return std::make_unique<LowerVectorMoves>(survey);
}

} // namespace fractile
