//===- Strips.cpp - Cuts a statement into tiles that fit UB ---------------===//

#include "compiler/cube/vector/Strips.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/tasks/Homes.h"
#include "compiler/target/Diagnostics.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using runtime::cube::kBlockBytes;
using Role = VectorSteps::Buffer::Role;

constexpr int64_t kMostCarries = 4;

int64_t StripBytes::total(int64_t slots) const {
  const StripBytes &bytes = *this;
  return bytes[Role::Scratch] +
         slots *
             (bytes[Role::Input] + bytes[Role::Output] + bytes[Role::Passing]);
}

Strips::Strips(StatementOp statement, ArrayRef<int64_t> forced)
    : statement(statement), reduction(statement.getReduction()),
      sizes(withTwoAxes(reduction ? reduction.getSource() : statement.getDest())
                .sizes),
      asked(askedSizes(forced)), isForced(!forced.empty()), axes(chooseAxes()),
      program(statement, axes), steps(sizes.size(), 1),
      bounds(llvm::map_to_vector(sizes, boundOf)) {
  ensure(!reduction || reduction.getAxes().size() == 1,
         "a reduction has one axis");
}

bool Strips::isReduced(size_t axis) const {
  return reduction &&
         std::cmp_equal(ReduceOp(reduction).getAxes().front(), axis);
}

/// Rows of UB run along the grain of memory, and pile up along the reduced
/// axis, or else the one that a tiling makes longest, or the grain of a
/// transposed leaf, or else the longest.
std::array<unsigned, 2> Strips::chooseAxes() const {
  StatementOp own = statement;
  auto all = llvm::to_vector(llvm::seq<unsigned>(sizes.size()));
  auto leaves =
      llvm::map_to_vector<2>(leavesOf(own.getSource()), [](const Node &leaf) {
        return withTwoAxes(leaf.tile);
      });
  auto breadth = [&](const Access &leaf) {
    return llvm::count_if(all, [&](unsigned axis) {
      return leaf.rootAxisOf(axis) && sizes[axis] != 1;
    });
  };
  Access guide = reduction && !leaves.empty()
                     ? std::ranges::max(leaves, {}, breadth)
                     : withTwoAxes(own.getDest());
  unsigned columns = std::ranges::min(all, {}, [&](unsigned axis) {
    return std::tuple(boundOf(sizes[axis]) == 1, !guide.rootAxisOf(axis),
                      guide.pitchAlong(axis));
  });
  llvm::erase(all, columns);
  unsigned rows = std::ranges::max(all, {}, [&](unsigned axis) {
    bool isGrain = boundOf(sizes[axis]) > 1 &&
                   llvm::any_of(leaves, [&](const Access &leaf) {
                     return leaf.runAlong(axis) > 1 && leaf.rootAxisOf(columns);
                   });
    return std::tuple(isReduced(axis),
                      isForced && !asked.empty() ? asked[axis] : 0, isGrain,
                      boundOf(sizes[axis]));
  });
  return {rows, columns};
}

StripBytes Strips::footprint() const {
  StripBytes sum{};
  auto add = [&](const VectorSteps::Buffer &buffer) {
    auto [rows, columns] = buffer.shapeFor(steps[axes[0]], steps[axes[1]]);
    int64_t width = (buffer.type.getIntOrFloatBitWidth() + 7) / 8;
    sum[buffer.role] += rows * static_cast<int64_t>(
                                   llvm::alignTo(columns * width, kBlockBytes));
  };
  llvm::for_each(program.buffers, add);
  for (int64_t level = 0; reduction && level <= carries; ++level) {
    bool isDown = isReduced(axes[0]);
    add({level == 0 ? Role::Output : Role::Scratch,
         ReduceOp(reduction).getType().getElementType(),
         {!isDown, isDown},
         !isDown});
  }
  return sum;
}

void Strips::setSteps(int64_t rows, int64_t columns) {
  steps[axes[0]] = rows;
  steps[axes[1]] = columns;
  carries = 0;
  if (reduction && reduction.getFunction() == Function::Add &&
      reduction.getType().getElementType().isF32()) {
    int64_t axis = reduction.getAxes().front();
    for (int64_t terms = bounds[axis] / steps[axis];
         terms > 2 * kRun && carries < kMostCarries; terms /= kRun)
      ++carries;
  }
  bytes = footprint();
}

/// The sizes go with the last axes. A tile on its way to L1 must keep to whole
/// fractals.
SmallVector<int64_t> Strips::askedSizes(ArrayRef<int64_t> forced) const {
  StatementOp own = statement;
  ArrayRef<int64_t> given =
      forced.empty() ? own.getMove().getVecTiles().value_or(forced) : forced;
  std::optional<Home> home = Home::of(own.getDest());
  SmallVector<int64_t> all;
  for (int64_t axis = 0; axis < std::ssize(sizes) && !given.empty() &&
                         (!home || home->space() != cube::Space::L1);
       ++axis) {
    int64_t at = axis + std::ssize(given) - own.getDest().getType().getRank();
    all.push_back(
        at < 0 || at >= std::ssize(given)
            ? 1
            : std::min({given[at], boundOf(sizes[axis]), int64_t{1} << 20}));
  }
  return all;
}

std::vector<Setting> Strips::shapesToTry(StatementOp statement) {
  Strips strips(statement, {});
  std::vector<Setting> shapes;
  int64_t rank = statement.getDest().getType().getRank();
  unsigned columns = strips.axes[1];
  for (unsigned rows = 0; rows < rank && columns < rank; ++rows)
    for (int64_t width : sizesUpTo(strips.bounds[columns], 256, 4096))
      if (int64_t height = std::min(8192 / width, strips.bounds[rows]);
          rows != columns && height > 1) {
        std::vector<int64_t> shape(rank, 1);
        shape[rows] = height;
        shape[columns] = width;
        shapes.emplace_back(shape);
      }
  return shapes;
}

void Strips::resize(int64_t elements, int64_t width) {
  auto evenly = [](int64_t size, int64_t most) {
    return llvm::divideCeilSigned(
        size, llvm::divideCeilSigned(size, std::max<int64_t>(most, 1)));
  };
  int64_t height = bounds[axes[0]];
  bool turns =
      llvm::any_of(program.buffers, [](const VectorSteps::Buffer &buffer) {
        return buffer.isTurned && buffer.varies[1];
      });
  // Cores cannot share the reduced axis, so they need the other one cut. A
  // strip that is turned needs long runs both ways.
  if (width == 0)
    width = isReduced(axes[0]) || turns
                ? std::max(elements / height, 4 * kBlockBytes)
                : elements;
  // Rows of this many elements are whole blocks in every dtype.
  int64_t blocks = evenly(llvm::divideCeilSigned(bounds[axes[1]], kBlockBytes),
                          std::min(width, elements) / kBlockBytes);
  int64_t columns =
      std::min(blocks * kBlockBytes,
               static_cast<int64_t>(llvm::alignTo(bounds[axes[1]], 8)));
  setSteps(evenly(height, elements / columns), columns);
}

LogicalResult Strips::checkAsked(int64_t capacity) {
  if (asked.empty())
    return success();
  SmallVector<int64_t> fitting = steps;
  int64_t rows = asked[axes[0]];
  int64_t columns = asked[axes[1]];
  setSteps(rows, columns);
  int64_t needed = bytes.total(1);
  if (needed <= capacity)
    return success();
  setSteps(fitting[axes[0]], fitting[axes[1]]);
  // A plain copy or fill is no vector op, so the tile is only a hint to it. A
  // tiling's shape is for all statements alike.
  if (isForced)
    emitRemark(statement.getLoc(),
               "vec_shape does not fit UB here, so the tile is the compiler's");
  if (isForced || (!reduction && costOfMaps(statement.getSource()) == 0))
    return success();
  fitting.resize(std::max<int64_t>(statement.getDest().getType().getRank(), 1));
  return emitCapacityError(
      statement.getLoc(),
      llvm::formatv(
          "UB needs {0} bytes for {1} live tiles of {2} x {3} and has {4}",
          needed, program.buffers.size(), rows, columns, capacity),
      llvm::formatv("Lower the sizes in set_vec_tile_shapes; ({0}) fits.",
                    llvm::iterator_range(fitting)));
}

namespace {

/// Shares UB among the strips of one core's statements. Their buffers take
/// turns in rings, so the largest in each role counts.
class Budget {
public:
  Budget(MutableArrayRef<Strips> all, int64_t room, int64_t width)
      : all(all), room(room), width(width) {}

  bool fits(int64_t slots) const {
    StripBytes most{};
    for (const Strips &strips : all)
      std::ranges::transform(most, strips.bytes, most.begin(),
                             std::ranges::max);
    return most.total(slots) <= room;
  }

  /// Leaves some strips at the largest size that fits, up to `elements`.
  int64_t fill(ArrayRef<Strips *> some, int64_t elements, int64_t slots) const {
    auto fitsAt = [&](int64_t blocks) {
      for (Strips *strips : some)
        strips->resize(blocks * kBlockBytes, width);
      return fits(slots);
    };
    auto tried =
        llvm::seq<int64_t>(2, std::max<int64_t>(elements / kBlockBytes, 1) + 1);
    int64_t blocks = std::partition_point(tried.begin(), tried.end(), fitsAt) -
                     tried.begin() + 1;
    while (!fitsAt(blocks) && blocks > 1)
      --blocks;
    return blocks * kBlockBytes;
  }

private:
  MutableArrayRef<Strips> all;
  int64_t room;
  int64_t width;
};

} // namespace

/// The loops of its task around a statement.
static int64_t depthOf(const Strips *strips) {
  int64_t depth = 0;
  for (Operation *op = strips->statement; taskOf(op); op = op->getParentOp())
    depth += isa<LoopOp>(op) ? 1 : 0;
  return depth;
}

LogicalResult Strips::choose(MutableArrayRef<Strips> all, int64_t room,
                             const Choices &choices) {
  StatementOp first = all.front().statement;
  const Chip &chip = chipOf(first);
  int64_t widest = 1;
  for (const Strips &strips : all)
    widest = std::max(widest, strips.bounds[strips.axes[1]]);
  int64_t width =
      choices.forVectors("vec_columns", sizesUpTo(widest, 64, 1 << 14));
  Budget budget(all, room, width);
  SmallVector<Strips *> every(llvm::make_pointer_range(all));
  int64_t largest = budget.fill(every, 1 << 16, 1);
  if (int64_t size = choices.forVectors(
          "vec_size",
          sizesUpTo(static_cast<int64_t>(llvm::bit_floor<uint64_t>(largest)),
                    512, largest));
      size > 0 && !all.front().isForced) {
    budget.fill(every, std::min(size, largest), 1);
    return success();
  }
  if (!taskOf(first)) {
    auto share = static_cast<double>(repeatsOf(first)) /
                 static_cast<double>(chip.vectorCores);
    for (int64_t bound : all.front().bounds)
      share *= static_cast<double>(bound);
    // Below some thousands of elements a transfer is all latency.
    largest = static_cast<int64_t>(
        std::min(std::max(share, 2048.0), static_cast<double>(largest)));
  }
  // The innermost statements choose first, all alike. Then each takes what is
  // left.
  budget.fill(every, budget.fill(every, largest, 2) / 4, 2);
  int64_t deepest = std::ranges::max(llvm::map_to_vector(every, depthOf));
  for (int64_t depth = deepest; depth >= 0; --depth) {
    auto some = llvm::filter_to_vector(
        every, [&](Strips *strips) { return depthOf(strips) == depth; });
    budget.fill(some, largest, 2);
    for (Strips *strips : some)
      budget.fill(strips,
                  std::max(largest, int64_t{taskOf(first) ? 1 << 15 : 0}), 2);
  }
  if (width > 0 && !all.front().isForced)
    return success();

  for (Strips &strips : all) {
    std::array own{strips.steps[strips.axes[0]], strips.steps[strips.axes[1]]};
    if (failed(strips.checkAsked(chip.bytes[toRuntime(cube::Space::UB)])))
      return failure();
    if (budget.fits(1))
      continue;
    strips.setSteps(own[0], own[1]);
    emitRemark(strips.statement.getLoc())
        << "the vector tile is cut to " << own[0] << " x " << own[1]
        << ", since other statements share UB with it";
  }
  return success();
}

} // namespace fractile
