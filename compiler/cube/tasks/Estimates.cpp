//===- Estimates.cpp - Rough cycles for running statements together or apart
//===//

#include "compiler/cube/tasks/Estimates.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Collect.h"
#include "compiler/cube/lower/Epilogue.h"
#include "compiler/cube/tasks/Homes.h"
#include "runtime/cube/timing/Costs.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using Memory = runtime::cube::Space;

/// A barrier, and the first load and the last store, which nothing hides.
constexpr double kPhaseCycles = runtime::cube::kPhaseBarrierCycles + 1200;
constexpr double kTransferCycles = 170;
/// The elements that one vector instruction takes, as UB allows.
constexpr double kStripElements = 8192;
constexpr double kUnknownSize = 4096;

static double guessOf(const LinearForm &size) {
  std::optional<int64_t> bound = upperBound(size);
  return bound ? std::max(static_cast<double>(*bound), 1.0) : kUnknownSize;
}

namespace {

/// The most of each axis of a statement that a block takes.
using Limits = SmallVector<double, 4>;

/// The size of a tile along axes of its statement, or along none.
struct Extent {
  SmallVector<std::pair<int, double>, 4> sizes;

  Extent(Value tile, const Axes &axes) {
    Access access = Access::of(tile);
    for (auto [own, axis] : llvm::enumerate(axes))
      if (access.rootAxisOf(own))
        sizes.emplace_back(axis, guessOf(access.sizes[own]));
  }

  double within(const Limits &limits) const {
    double elements = 1;
    for (auto [axis, size] : sizes)
      elements *= axis == kContracted ? size : std::min(size, limits[axis]);
    return elements;
  }
};

/// The cycles of one core's pipes.
struct Busy {
  double cube = 0;
  double vector = 0;
  double loads = 0;
  double stores = 0;

  double onVectorCore() const { return std::max({vector, loads, stores}); }
};

} // namespace

struct Estimates::Work {
  struct Pass {
    Extent extent;
    double instructions;
    /// For each 256 bytes.
    double cycles;
  };
  struct Move {
    Extent extent;
    double bytes;
    /// Null for what passes between the cores within the statement.
    Value root;
    bool writes;
    bool isOnCube;
  };

  explicit Work(StatementOp statement);

  Limits sizes;
  /// K and the bytes of an operand's element, if it has a matmul.
  double depth = 0;
  double operandBytes = 0;
  std::array<Value, 2> operandRoots;
  SmallVector<Pass> passes;
  SmallVector<Move, 4> moves;
  bool usesVectors = false;
  bool isInPieces = false;
  bool addsToLocal = false;
};

Estimates::Work::Work(StatementOp statement)
    : sizes(llvm::map_range(sizesOf(statement.getDest()), guessOf)) {
  MatmulOp matmul = statement.getMatmul();
  Value dest = statement.getDest();
  bool endsOnCube = matmul && Epilogue::match(statement.getSource(),
                                              typeOf(dest).getElementType());
  auto addMove = [&](const Node &node, Value root, bool writes, bool isOnCube) {
    moves.push_back({{node.tile, node.axes},
                     static_cast<double>(typeOf(node.tile).getElementBytes()),
                     root,
                     writes,
                     isOnCube});
    usesVectors |= !isOnCube;
    isInPieces |= !isOnCube && goesThroughUnfold(node.tile);
  };
  addMove({dest, ownAxes(dest)}, rootOf(dest), /*writes=*/true, endsOnCube);
  for (const Node &node : nodesOf(statement.getSource())) {
    bool isOperand =
        matmul && llvm::is_contained(matmul->getOperands(), node.tile);
    bool isStored = isOperand && (isComputed(node.tile) ||
                                  typeInL0(matmul, node.tile) !=
                                      typeOf(node.tile).getElementType());
    bool isOnCube = node.isContracted() ? isOperand && !isStored : endsOnCube;
    if (isStored || node.tile.getDefiningOp<MatmulOp>())
      addMove(node, nullptr, isStored, isOnCube);
    if (!isComputed(node.tile))
      addMove(node, rootOf(node.tile), /*writes=*/false, isOnCube);
    if (auto map = node.tile.getDefiningOp<MapOp>(); map && !isOnCube) {
      Pass &pass = passes.emplace_back(Pass{{node.tile, node.axes}, 0, 0});
      for (ApplyOp apply : map.getOps<ApplyOp>()) {
        ++pass.instructions;
        pass.cycles += infoOf(apply.getFunction()).cycles;
      }
    } else if (auto reduce = node.tile.getDefiningOp<ReduceOp>()) {
      auto [source, axes] = inputsOf(reduce, node.axes).front();
      passes.push_back({{source, axes}, 1, 1});
    }
  }
  addsToLocal = statement.getAdds() && rootOf(dest).getDefiningOp<AllocOp>();
  if (matmul) {
    operandRoots = {rootOf(matmul.getLhs()), rootOf(matmul.getRhs())};
    depth = guessOf(sizesOf(matmul.getLhs()).back());
    operandBytes =
        typeInL0(matmul, matmul.getLhs()).getIntOrFloatBitWidth() / 8.0;
  }
}

Estimates::Estimates(const Chip &chip) : chip(chip) {}
Estimates::~Estimates() = default;

const Estimates::Work &Estimates::workOf(const Uses &uses) {
  std::unique_ptr<Work> &work = works[&uses];
  if (!work)
    work = std::make_unique<Work>(uses.statement);
  return *work;
}

bool Estimates::isCompound(const Uses &uses) {
  const Work &work = workOf(uses);
  return work.isInPieces || (work.depth > 0 && work.usesVectors);
}

/// A group, with the sizes of its blocks left open.
class Estimates::Task {
public:
  Task(Estimates &estimates, const Group &group, ArrayRef<Cut> cuts,
       double repeats)
      : chip(estimates.chip), group(group), cuts(cuts), repeats(repeats) {
    for (auto [number, uses] : llvm::enumerate(group.members)) {
      Member &member = members.emplace_back(
          Member{&estimates.workOf(*uses), uses->statement});
      for (auto loop = member.statement->getParentOfType<LoopOp>();
           loop && group.units.front()->getParentOp()->isProperAncestor(loop);
           loop = loop->getParentOfType<LoopOp>())
        member.trips *= static_cast<double>(tripsOf(loop));
      usesCube |= member.work->depth > 0;
      for (const Work::Move &move : member.work->moves)
        note(move, number);
    }
  }

  double cycles(ArrayRef<int64_t> heights) const {
    double items = repeats;
    for (auto [cut, height] : llvm::zip_equal(cuts, heights))
      items *= height == 0 ? 1
                           : std::ceil(guessOf(cut.sizes.front()) /
                                       static_cast<double>(height));
    // A guess says nothing of how the last round will fill.
    bool isGuessed =
        isOpenEnded && items > static_cast<double>(chip.vectorCores);
    SmallVector<Limits> limits =
        llvm::map_to_vector(members, [&](const Member &member) {
          return limitsOf(member, heights);
        });
    Storage storage = storageFor(limits);
    Busy busy;
    double trips = 1;
    for (auto [member, own] : llvm::zip_equal(members, limits)) {
      add(busy, *member.work, own, member.trips, [&](Value root) {
        return storage.inL1.contains(root) ||
               (storage.fitsUb && locals.contains(root) &&
                !locals.lookup(root).crosses);
      });
      trips = std::max(trips, member.trips);
    }
    double vector =
        busy.onVectorCore() / static_cast<double>(usesCube ? chip.halves() : 1);
    auto cores =
        static_cast<double>(usesCube ? chip.cubeCores : chip.vectorCores);
    double spilled =
        std::max(storage.inGm * 2 * cores -
                     static_cast<double>(chip.bytes[Memory::GM]) / 2,
                 0.0);
    double hbm = coldBytes + spilled * items / cores;
    double item = std::max(busy.cube, vector) + 50;
    double rounds = isGuessed ? items / cores : std::ceil(items / cores);
    // The iterations of a last round are split further, at some loss.
    if (double rest = std::fmod(items, cores);
        items == repeats && items > cores && rest > 0 && !cuts.empty())
      rounds -= (1 - 1 / std::floor(cores / rest)) * 2 / 3;
    double working = rounds * item;
    double streaming = hbm / chip.hbmBytesPerCycle();
    // A chain loads a block's inputs in its first statement, on all cores at
    // once. What UB cannot fetch ahead is then waited for.
    double ahead = static_cast<double>(chip.bytes[Memory::UB]) / 2;
    double exposed =
        usesCube
            ? 0
            : std::max(1 - ahead * items * trips / std::max(hbm, 1.0), 0.0) / 2;
    return (kPhaseCycles + std::min(busy.cube, vector) / trips +
            std::max(working, streaming) +
            exposed * std::min(working, streaming)) *
           storage.penalty;
  }

  static double cubeCycles(const Chip &chip, const Work &work,
                           const Limits &limits,
                           function_ref<bool(Value)> isResident) {
    auto along = [&](size_t back) { return limits[limits.size() - back]; };
    double m = std::min(along(2), 128.0);
    double n = std::min(along(1), 256.0);
    double tiles = std::ceil(along(2) / m) * std::ceil(along(1) / n);
    for (double batch : ArrayRef(limits).drop_back(2))
      tiles *= batch;
    double bytes = work.depth * work.operandBytes;
    double steps =
        std::ceil(bytes * (m + n) /
                  (static_cast<double>(chip.bytes[Memory::L1]) * 3 / 8));
    auto load = [&](double side, Value root) {
      return isResident(root)
                 ? 0
                 : std::max(steps * runtime::cube::kConvertingFloor,
                            side * bytes / chip.convertingRate);
    };
    double multiply = std::ceil(m / 16) * std::ceil(n / 16) *
                      std::ceil(bytes / 32) * (work.operandBytes == 4 ? 2 : 1);
    // Sums that stay in L0C leave it only once. Other tiles leave it partly
    // hidden.
    bool stays =
        work.addsToLocal &&
        tiles * m * n * 4 <= static_cast<double>(chip.bytes[Memory::L0C]);
    double leaving = stays ? 0 : work.addsToLocal ? 4 : 2;
    return tiles * (std::max(multiply, load(m, work.operandRoots[0]) +
                                           load(n, work.operandRoots[1])) +
                    m * n * leaving /
                        (isResident(work.moves.front().root)
                             ? runtime::cube::kRepeatBytes
                             : chip.drainRate()));
  }

  void add(Busy &busy, const Work &work, const Limits &limits, double trips,
           function_ref<bool(Value)> isResident) const {
    if (work.depth > 0)
      busy.cube += trips * cubeCycles(chip, work, limits, isResident);
    for (const Work::Pass &pass : work.passes) {
      double elements = pass.extent.within(limits);
      busy.vector +=
          trips * (pass.cycles * elements * 4 / runtime::cube::kRepeatBytes +
                   pass.instructions * runtime::cube::kVectorStartCycles *
                       std::ceil(elements / kStripElements));
    }
    for (const Work::Move &move : work.moves) {
      if (move.isOnCube || isResident(move.root))
        continue;
      double elements = move.extent.within(limits);
      double rate = move.writes ? chip.rates[Memory::UB][Memory::GM]
                                : chip.rates[Memory::GM][Memory::UB];
      double cycles = elements * move.bytes / rate +
                      kTransferCycles * std::ceil(elements / kStripElements);
      (move.writes ? busy.stores : busy.loads) += trips * cycles;
      // A core that reads back what it stored waits for both.
      if (!usesCube && locals.contains(move.root))
        busy.vector += trips * 2 * kTransferCycles;
    }
  }

  /// What must come from HBM or go to it.
  double coldBytes = 0;
  bool isForbidden = false;

private:
  struct Member {
    const Work *work;
    Operation *statement;
    double trips = 1;
  };

  /// A local buffer, and the first and last members that use it.
  struct Local {
    const Work::Move *move;
    size_t first;
    size_t last;
    bool crosses = false;
    /// Whether it is read only as an operand, and written by what has a path to
    /// L1.
    bool reachesL1 = true;
  };

  struct Storage {
    bool fitsUb = true;
    llvm::SmallDenseSet<Value> inL1;
    double inGm = 0;
    double penalty = 1;
  };

  void note(const Work::Move &move, size_t number) {
    if (!move.root)
      return;
    std::optional<cube::Space> place = placeAskedFor(move.root);
    if (group.locals.contains(move.root)) {
      Local &local = locals.try_emplace(move.root, Local{&move, number, number})
                         .first->second;
      local.last = number;
      local.reachesL1 &=
          move.writes ? number == local.first &&
                            (move.isOnCube ||
                             hasPath(chip, cube::Space::UB, cube::Space::L1)) &&
                            place.value_or(cube::Space::L1) == cube::Space::L1
                      : move.isOnCube &&
                            llvm::is_contained(
                                members[number].work->operandRoots, move.root);
      local.crosses |= move.isOnCube || place == cube::Space::GM;
      return;
    }
    isForbidden |= place.value_or(cube::Space::GM) != cube::Space::GM;
    const Member &member = members[number];
    double bytes =
        move.bytes *
        std::min(
            Extent(move.root, Axes(typeOf(move.root).getRank(), kContracted))
                .within({}),
            move.extent.within(member.work->sizes) * member.trips * repeats);
    // What this kernel writes is in L2, unless it is large.
    bool isInput = !move.writes && isa<BlockArgument>(move.root);
    if (double &most = cold[move.root];
        bytes > most &&
        (isInput || bytes > static_cast<double>(chip.bytes[Memory::GM]) / 2))
      coldBytes += bytes - std::exchange(most, bytes);
  }

  Limits limitsOf(const Member &member, ArrayRef<int64_t> heights) const {
    Limits limits = member.work->sizes;
    for (auto [cut, height] : llvm::zip_equal(cuts, heights))
      if (std::optional<unsigned> axis = cut.axisOf(member.statement);
          axis && height > 0)
        limits[*axis] = std::min(limits[*axis], static_cast<double>(height));
    return limits;
  }

  Storage storageFor(ArrayRef<Limits> limits) const {
    Storage storage;
    double inL1 = 0;
    SmallVector<double> live(members.size());
    for (const auto &[root, local] : locals) {
      double bytes =
          local.move->extent.within(limits[local.first]) * local.move->bytes;
      if (std::optional<cube::Space> place = placeAskedFor(root);
          place && place != cube::Space::GM) {
        double excess = bytes /
                        static_cast<double>(usesCube && place == cube::Space::UB
                                                ? chip.halves()
                                                : 1) /
                        static_cast<double>(residentShareOf(chip, *place));
        storage.penalty += excess > 1 ? 1000 * std::log2(2 * excess) : 0;
      }
      inL1 += local.reachesL1 ? bytes : 0;
      if (local.reachesL1 &&
          inL1 <= static_cast<double>(residentShareOf(chip, cube::Space::L1)))
        storage.inL1.insert(root);
      else if (local.crosses)
        storage.inGm += bytes;
      for (size_t number = local.first; number <= local.last && !local.crosses;
           ++number)
        live[number] += bytes;
    }
    // Beside a cube core, `cube-block-rows` can still make them fit.
    storage.fitsUb =
        usesCube ||
        std::ranges::max(live) <=
            static_cast<double>(residentShareOf(chip, cube::Space::UB));
    storage.inGm += storage.fitsUb ? 0 : std::ranges::max(live);
    return storage;
  }

  const Chip &chip;
  const Group &group;
  ArrayRef<Cut> cuts;
  double repeats;
  SmallVector<Member> members;
  llvm::MapVector<Value, Local> locals;
  /// The most that any statement takes of each.
  DenseMap<Value, double> cold;
  bool usesCube = false;
  bool isOpenEnded = llvm::any_of(
      cuts, [](const Cut &cut) { return !upperBound(cut.sizes.front()); });
};

SmallVector<int64_t> Estimates::heightsFor(const Group &group, const Cut &cut,
                                           double repeats) {
  int64_t unit = 1;
  for (const Uses *uses : group.members) {
    StatementOp statement = uses->statement;
    std::optional<unsigned> axis = cut.axisOf(statement);
    if (!axis)
      continue;
    if (MatmulOp matmul = statement.getMatmul()) {
      int64_t fromEnd = matmul.getType().getRank() - *axis;
      // The cube's loads follow only whole axes of an unfold.
      if (fromEnd > 2 || readsUnfolded(matmul) ||
          goesThroughUnfold(statement.getDest()))
        return {fromEnd > 2 ? 1 : 0};
      CubeTilesAttr asked = matmul.getCubeTilesAttr();
      unit = std::max(
          unit, !asked ? 16 : (fromEnd == 2 ? asked.getM() : asked.getN())[1]);
    }
    // Transfers need runs of some length, and whole blocks of a layout.
    for (const Uses::Use &use : uses->all)
      if (const auto *own = llvm::find(use.axes, *axis);
          own != use.axes.end() && !group.locals.contains(use.root) &&
          use.access.runAlong(own - use.axes.begin()) > 1 &&
          llvm::count_if(use.access.sizes,
                         [](const LinearForm &size) { return size != 1; }) >
              1 &&
          typeOf(use.access.root).getRank() > 1 &&
          llvm::all_of(llvm::seq(use.access.rank()), [&](unsigned other) {
            return use.access.sizes[other] == 1 || use.access.rootAxisOf(other);
          }))
        unit = std::max<int64_t>(unit, 64);
  }
  double size = guessOf(cut.sizes.front());
  SmallVector<int64_t> heights;
  if (upperBound(cut.sizes.front()))
    heights.push_back(0);
  auto offer = [&](double height) {
    auto rounded =
        static_cast<int64_t>(std::ceil(height / static_cast<double>(unit))) *
        unit;
    if (static_cast<double>(rounded) < size || heights.empty())
      heights.push_back(rounded);
  };
  for (int64_t height = 1 << 15; height > 0; height /= 2) {
    offer(static_cast<double>(height));
    offer(0.75 * static_cast<double>(height));
  }
  for (int64_t cores : {chip.cubeCores, chip.vectorCores})
    if (heights.front() == 0)
      offer(size / std::ceil(static_cast<double>(cores) / repeats));
  std::ranges::sort(heights, {}, [](int64_t height) {
    return height == 0 ? INT64_MIN : -height;
  });
  heights.erase(llvm::unique(heights), heights.end());
  return heights;
}

Estimates::Blocking Estimates::together(const Group &group, ArrayRef<Cut> cuts,
                                        double repeats) {
  Task task(*this, group, cuts, repeats);
  if (task.isForbidden)
    return {{}, INFINITY};
  SmallVector<SmallVector<int64_t>> options;
  Blocking best;
  for (const Cut &cut : cuts) {
    ArrayRef<int64_t> own =
        options.emplace_back(heightsFor(group, cut, repeats));
    const int64_t *usual = llvm::find_if(
        own, [](int64_t height) { return height > 0 && height <= 128; });
    best.heights.push_back(usual == own.end() ? own.back() : *usual);
  }
  best.cycles = task.cycles(best.heights);
  // One axis at a time. Of two sizes that are about as good, the larger wins.
  for (size_t turn = 0; turn < (cuts.size() > 1 ? 2 : 1) * cuts.size();
       ++turn) {
    size_t axis = cuts.size() - 1 - turn % cuts.size();
    SmallVector<int64_t> heights = best.heights;
    best.cycles = INFINITY;
    for (int64_t height : options[axis]) {
      heights[axis] = height;
      if (double cycles = task.cycles(heights); cycles < 0.99 * best.cycles)
        best = {heights, cycles};
    }
  }
  return best;
}

double Estimates::alone(const Uses &uses, double repeats) {
  const Work &work = workOf(uses);
  // Its loops cannot be shared by several phases.
  if (repeats > 1 && isCompound(uses))
    return repeats * alone(uses, 1);
  Operation *op = uses.statement;
  Group group(op, &uses);
  group.locals.clear();
  Task task(*this, group, {}, repeats);
  if (task.isForbidden)
    return kForbidden;
  double total = 0;
  if (work.depth > 0) {
    total = INFINITY;
    for (auto [m, n] : {std::pair(128.0, 256.0), {128, 128}, {64, 64}}) {
      Limits tile(work.sizes.size(), 1);
      double tiles = repeats;
      tile.end()[-2] = m;
      tile.back() = n;
      for (auto [own, size] : llvm::zip_equal(tile, work.sizes)) {
        tiles *= std::ceil(size / own);
        own = std::min(own, size);
      }
      total = std::min(
          total,
          std::ceil(tiles / static_cast<double>(chip.cubeCores)) *
              Task::cubeCycles(chip, work, tile, [](Value) { return false; }));
    }
  }
  double phases = work.depth > 0 ? 1 : 0;
  if (work.usesVectors) {
    Busy busy;
    task.add(busy, work, work.sizes, repeats, [](Value) { return false; });
    double results =
        work.depth > 0 ? INFINITY
                       : repeats * work.moves.front().extent.within(work.sizes);
    total += busy.onVectorCore() /
             std::min(results, static_cast<double>(chip.vectorCores));
    phases += work.isInPieces ? 100 : 1;
  }
  double cold = task.coldBytes;
  for (const Work::Move &move : work.moves)
    if (double bytes = move.extent.within(work.sizes) * move.bytes;
        !move.root && !move.isOnCube) {
      // A large right operand is computed in blocks of columns, with two phases
      // each.
      phases += move.writes ? bytes / (4 << 20) : 0;
      cold += bytes > static_cast<double>(chip.bytes[Memory::GM]) / 2
                  ? 2 * bytes
                  : 0;
    }
  // No phase keeps its pipes full, and a task's estimate allows for that
  // itself.
  return phases * kPhaseCycles +
         1.1 * std::max(total, cold / chip.hbmBytesPerCycle());
}

} // namespace fractile
