//===- ChooseHomes.cpp - Chooses where each of a task's own tiles lives ---===//
//
// Needs assigned tasks. A tile of the vector cores alone stays in UB. One that
// passes to or from a matmul takes a direct path, to L1 or UB, if the chip has
// one. The rest, and whatever has no room, stays in GM. Guarantees that
// `ft.place` is obeyed, and that each tile in UB has its address.
//
//   %e = tile.alloc : <4x4096xf32>   ->   %b = cube.alloc at 0 pitch 65536
//                                         cube.keep %e in %b by [4096, 1]
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/assign/Packing.h"
#include "compiler/cube/plan/Image.h"
#include "compiler/cube/tasks/Homes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_CHOOSEHOMES
#include "compiler/cube/Passes.h.inc"

using cube::Space;
using cube::Unit;

/// What a placed tile must leave of UB for the tiles that stream through, and
/// again for sums that do.
constexpr int64_t kLeastForStrips = 16 << 10;

static bool areAllOn(ArrayRef<StatementOp> statements, Unit unit) {
  return llvm::all_of(
      statements, [&](StatementOp each) { return unitAround(each) == unit; });
}

static SmallVector<Access, 1> readsOf(const Users &users, Value root) {
  SmallVector<Access, 1> reads;
  for (StatementOp reader : users.readers)
    for (const Node &leaf : leavesOf(reader.getSource()))
      if (rootOf(leaf.tile) == root)
        reads.push_back(Access::of(leaf.tile));
  return reads;
}

/// How far the second vector core's index lies from the first one's.
static int64_t shiftOf(const LinearForm &index) {
  LinearForm shift = index - onFirstHalf(index);
  return shift.terms().empty() ? 0 : shift.terms().front().factor;
}

/// The matrix that one fixpipe after another writes, if that is all that
/// writes.
static std::optional<Access> drainedInto(const Users &users) {
  if (users.writers.size() != 1 || !areAllOn(users.writers, Unit::Cube))
    return std::nullopt;
  StatementOp writer = users.writers.front();
  Access dest = Access::of(writer.getDest());
  MatmulOp matmul = writer.getMatmul();
  bool isAligned =
      !matmul || llvm::all_of(cube::planOf(matmul).getN(), [&](int64_t width) {
        return width * dest.elementBytes() % runtime::cube::kBlockBytes == 0 ||
               provablyAtMost(dest.sizes[1], width);
      });
  IndexBuilder builder(writer);
  std::optional<Image> image =
      matmul ? Image::of(builder, matmul.getLhs()) : std::nullopt;
  // The vector unit writes rows as the tile is stored.
  bool followsRows =
      chipOf(writer).hasFixpipe() ||
      (dest.pitchAlong(1) == dest.elementBytes() && boundOf(dest.sizes[1]) > 1);
  return isAligned && followsRows && !writer.getAdds() &&
                 (!image || image->pixelAxis == 0) &&
                 !goesThroughUnfold(writer.getDest()) &&
                 (isWholeMatrix(dest) || holdsImage(dest.root))
             ? std::optional(dest)
             : std::nullopt;
}

namespace {

/// A way to keep a tile on the chip.
struct Candidate {
  AllocOp tile;
  Space space;
  SmallVector<int64_t> extents;
  Life life;
  int64_t slots;
  /// What the cube core's pipes see, if they use it.
  std::optional<Access> matrix = {};

  /// Null if it is far too large.
  cube::BufferType type() {
    Type element = tile.getType().getElementType();
    return matrix ? bufferFor(space, std::max<int64_t>(extents[0], 2),
                              extents[1], element)
                  : bufferFor(space, 1, bytesIn(extents, 1), element);
  }
  int64_t bytes() { return type() ? slots * type().getBytes() : kMaxElements; }
};

class HomeChooser {
public:
  explicit HomeChooser(cube::TaskOp task) : task(task), chip(chipOf(task)) {
    for (StatementOp statement : collect<StatementOp>(task))
      positions.try_emplace(statement, positions.size());
  }

  LogicalResult choose() {
    std::vector<Candidate> candidates;
    for (AllocOp tile : collect<AllocOp>(task)) {
      std::optional<Space> place = placeAskedFor(tile);
      if (Home::of(tile) || place == Space::GM)
        continue;
      std::optional<Candidate> candidate = propose(tile);
      if (place && (!candidate || candidate->space != place))
        return emitError(tile.getLoc())
               << "the " << StringRef(chip.name)
               << " has no path for this tile through " << nameOf(*place)
               << ": " << describePaths(*place);
      if (candidate)
        candidates.push_back(*candidate);
    }
    // Placed tiles first, then the vector cores' own, and the small before the
    // large.
    llvm::sort(candidates, [](Candidate a, Candidate b) {
      return std::tuple(!a.tile.getPlace(), a.matrix.has_value(), a.bytes(),
                        a.life.first) < std::tuple(!b.tile.getPlace(),
                                                   b.matrix.has_value(),
                                                   b.bytes(), b.life.first);
    });
    for (Candidate &candidate : candidates)
      if (failed(settle(candidate)))
        return failure();
    for (AllocOp tile : collect<AllocOp>(task))
      if (!Home::of(tile))
        storeInFractals(tile);
    explain();
    return success();
  }

private:
  std::string describePaths(Space space) const {
    if (space == Space::L1)
      return std::string("only matmuls read L1, and whole; it is written by "
                         "one matmul") +
             (hasPath(chip, Space::UB, space)
                  ? " or one elementwise statement"
                  : ", and never from the vector cores");
    return std::string("it must be used through plain views, and by the vector "
                       "cores alone") +
           (hasPath(chip, Space::L0C, space)
                ? " unless one matmul writes all of it"
                : "");
  }

  Life lifeOf(AllocOp tile, const Users &users) const {
    Life life{INT64_MAX, 0, INT64_MAX, 0};
    for (StatementOp user :
         llvm::concat<const StatementOp>(users.writers, users.readers)) {
      // It lives throughout any loop that it enters.
      Operation *outer = user;
      for (Operation *op = user; op->getBlock() != tile->getBlock();)
        if (op = op->getParentOp(); isa<LoopOp>(op))
          outer = op;
      for (StatementOp each : collect<StatementOp>(outer)) {
        life.first = std::min(life.first, positions.lookup(each));
        life.last = std::max(life.last, positions.lookup(each));
      }
      life.leastLag = std::min(life.leastLag, lagOf(user));
      life.mostLag = std::max(life.mostLag, lagOf(user));
    }
    life.spansSteps = tile->getParentOp() == task &&
                      !task->getRegion(0).getOps<LoopOp>().empty();
    life.isLasting = life.leastLag != life.mostLag;
    return life;
  }

  /// Without fixpipe, the vector unit runs each matmul's epilogue.
  bool isForVectorsAlone(AllocOp tile, const Users &users) const {
    if (chip.hasFixpipe())
      return areAllOn(users.readers, Unit::Vector) &&
             areAllOn(users.writers, Unit::Vector);
    return llvm::none_of(users.writers,
                         [](StatementOp writer) { return writer.getAdds(); }) &&
           llvm::none_of(users.readers, [&](StatementOp reader) {
             return llvm::any_of(
                 leavesOf(reader.getSource()), [&](const Node &leaf) {
                   return rootOf(leaf.tile) == tile &&
                          (reader.getMatmul()
                               ? leaf.isContracted()
                               : unitAround(reader) == Unit::Cube);
                 });
           });
  }

  std::optional<Candidate> propose(AllocOp tile) const {
    Users users(tile);
    if ((!users.isPlain && !holdsImage(tile)) || users.writers.empty())
      return std::nullopt;
    Life life = lifeOf(tile, users);
    Candidate candidate{
        tile, Space::UB, {}, life, life.mostLag - life.leastLag + 1};
    if (isForVectorsAlone(tile, users) && !holdsImage(tile)) {
      candidate.extents = extentsOf(tile);
      return candidate;
    }
    candidate.life.isLasting = true;
    bool fits = holdsImage(tile) ? reachesL1AsImage(candidate, users)
                : areAllOn(users.readers, Unit::Vector)
                    ? reachesUb(candidate, users)
                    : reachesL1(candidate, users);
    candidate.slots = std::max<int64_t>(
        candidate.slots,
        std::min<int64_t>(cube::TaskOp(task).getStages(),
                          tile.getPlace() || holdsImage(tile) ? 1 : 2));
    return fits ? std::optional(candidate) : std::nullopt;
  }

  /// Fixpipe gives each vector core the rows that it reads.
  bool reachesUb(Candidate &candidate, const Users &users) const {
    candidate.matrix = drainedInto(users);
    if (!candidate.matrix || !chip.hasFixpipe() ||
        !hasPath(chip, Space::L0C, Space::UB) || users.readers.empty() ||
        llvm::any_of(users.readers, [](StatementOp reader) {
          return readsUnfolded(reader.getSource()) ||
                 goesThroughUnfold(reader.getDest());
        }))
      return false;
    unsigned rowAxis = candidate.matrix->rootAxisOf(0).value();
    SmallVector<Access, 1> reads = readsOf(users, candidate.tile);
    int64_t height = shiftOf(reads.front().coordinates[rowAxis].offset);
    int64_t rows = boundOf(candidate.matrix->sizes[0]);
    // With no shift, the first core has it all.
    bool isShared = height > 0;
    candidate.extents = {isShared ? height : rows,
                         boundOf(candidate.matrix->sizes[1])};
    if (!isShared)
      return llvm::all_of(users.readers, [](StatementOp reader) {
        auto branch = dyn_cast<scf::IfOp>(reader->getParentOp());
        auto test = branch
                        ? branch.getCondition().getDefiningOp<arith::CmpIOp>()
                        : nullptr;
        return test &&
               test.getLhs() == reader->getParentOfType<cube::OnOp>().getHalf();
      });
    return height % runtime::cube::kFractalRows == 0 && rows <= 2 * height &&
           llvm::all_of(reads, [&](const Access &read) {
             for (auto [axis, coordinate] : llvm::enumerate(read.coordinates))
               if (shiftOf(coordinate.offset) != (axis == rowAxis ? height : 0))
                 return false;
             return read.coordinates[rowAxis].walk.step == 1 &&
                    boundOf(onFirstHalf(read.extent(rowAxis).second) + 1) <=
                        height;
           });
  }

  bool reachesL1(Candidate &candidate, const Users &users) const {
    SmallVector<Access, 1> reads = readsOf(users, candidate.tile);
    bool areOperands = llvm::all_of(users.readers, [&](StatementOp reader) {
      return reader.getMatmul() &&
             llvm::all_of(leavesOf(reader.getSource()), [&](const Node &leaf) {
               return leaf.isContracted() ||
                      rootOf(leaf.tile) != candidate.tile;
             });
    });
    if (!areOperands || !llvm::all_of(reads, isWholeMatrix) ||
        users.writers.size() != 1)
      return false;
    candidate.space = Space::L1;
    candidate.matrix = drainedInto(users);
    if (Access matrix = reads.front(); !candidate.matrix) {
      if (matrix.pitchAlong(0) < matrix.pitchAlong(1))
        matrix.swapAxes(0, 1);
      if (!fillsFromUb(users.writers.front(), matrix))
        return false;
      candidate.matrix = matrix;
    }
    candidate.extents = llvm::map_to_vector(candidate.matrix->sizes, boundOf);
    return llvm::all_of(reads, [&](const Access &read) {
      return llvm::all_of(std::array{0U, 1U}, [&](unsigned axis) {
        return read.coordinates[candidate.matrix->rootAxisOf(axis).value()]
            .walk.moves();
      });
    });
  }

  /// Its rows are positions, so a product must have its pixels on M.
  bool reachesL1AsImage(Candidate &candidate, const Users &users) const {
    candidate.space = Space::L1;
    candidate.matrix = Access::of(candidate.tile);
    candidate.extents = llvm::to_vector(candidate.tile.getType().getShape());
    std::optional<Access> dest = drainedInto(users);
    return users.writers.size() == 1 &&
           (dest ? dest->rootAxisOf(0) == 0U
                 : fillsFromUb(users.writers.front(), *candidate.matrix));
  }

  /// Its strips run once, in order, and each pads only what a later one writes.
  bool fillsFromUb(StatementOp writer, const Access &matrix) const {
    Access dest = Access::of(writer.getDest());
    auto region = writer->getParentOfType<cube::OnOp>();
    int64_t side = cube::fractalOf(Space::L1, dest.elementType())[0];
    auto isPlain = [&](unsigned axis) {
      const auto &[offset, walk] =
          dest.coordinates[matrix.rootAxisOf(axis).value()];
      return walk.step == 1 && onFirstHalf(offset) == 0 &&
             shiftOf(offset) % side == 0 && boundOf(dest.sizes[walk.axis]) > 1;
    };
    return hasPath(chip, Space::UB, Space::L1) && region &&
           unitAround(writer) == Unit::Vector && writer.isElementwise() &&
           !readsUnfolded(writer.getSource()) &&
           !writer.getMove().getVecTiles() &&
           region->getBlock() == dest.root.getParentBlock() &&
           !repeatsWithin(writer, region) && isPlain(0) && isPlain(1);
  }

  int64_t roomInUb(Candidate &candidate) const {
    int64_t capacity = chip.bytes[toRuntime(Space::UB)];
    if (candidate.tile.getPlace())
      return capacity - kLeastForStrips * (chip.hasFixpipe() ? 1 : 2);
    // What fixpipe delivers needs no strips of its own.
    return candidate.matrix ? capacity * 13 / 16
                            : residentShareOf(chip, Space::UB);
  }

  LogicalResult settle(Candidate &candidate) {
    AllocOp tile = candidate.tile;
    bool isPlaced = tile.getPlace().has_value();
    int64_t room = 0;
    if (holdsImage(tile))
      room = chip.bytes[toRuntime(Space::L1)]; // The plans have left it room.
    else if (candidate.space == Space::L1)
      room = roomIn(task, Space::L1, isPlaced ? 1 : 2);
    else
      room = roomInUb(candidate) - ub.find(candidate.life, candidate.bytes());
    // A second slot only lets the next item start sooner.
    if (candidate.bytes() > room && candidate.space == Space::L1)
      candidate.slots = candidate.life.mostLag - candidate.life.leastLag + 1;
    if (candidate.bytes() > room)
      return isPlaced
                 ? refusePlace(tile, candidate.extents, candidate.bytes(), room)
                 : success();

    SmallVector<int64_t> strides(tile.getType().getRank());
    int64_t stride = 1;
    for (int64_t axis : llvm::reverse(storageOf(tile).getOrder()))
      if (!candidate.matrix && candidate.extents[axis] > 1)
        strides[axis] = std::exchange(stride, stride * candidate.extents[axis]);
    Home home =
        candidate.matrix
            ? Home::keepMatrix(*candidate.matrix, candidate.type(),
                               candidate.slots)
            : Home::keep(tile, candidate.type(), candidate.slots, strides);
    if (auto buffer = home.buffer.getDefiningOp<cube::AllocOp>();
        candidate.space == Space::UB) {
      buffer.setAddress(ub.add(candidate.life, candidate.bytes()));
      buffer.setPitch(buffer.getType().getBytes());
    }
    return success();
  }

  /// An operand that is in fractals already loads much faster, if it is small.
  static void storeInFractals(AllocOp tile) {
    Users users(tile);
    const auto *reader = llvm::find_if(
        users.readers, [](StatementOp each) { return each.getMatmul(); });
    if (!users.isPlain || reader == users.readers.end() || tile.getLayout() ||
        !areAllOn(users.readers, Unit::Cube))
      return;
    Access matrix = readsOf(users, tile).front();
    if (matrix.pitchAlong(0) < matrix.pitchAlong(1))
      matrix.swapAxes(0, 1);
    if (!isWholeMatrix(matrix))
      return;
    int64_t rows = matrix.rootAxisOf(0).value();
    int64_t columns = matrix.rootAxisOf(1).value();
    SmallVector<int64_t> order(storageOf(tile).getOrder());
    llvm::erase_if(
        order, [&](int64_t axis) { return axis == rows || axis == columns; });
    order.append({columns, rows});
    SmallVector<int64_t> blocks(order.size(), 1);
    blocks[columns] = runtime::cube::kBlockBytes / matrix.elementBytes();
    tile.setStorageAttr(storageOf(tile).with(order, blocks));
  }

  void explain() const {
    for (AllocOp tile : collect<AllocOp>(task)) {
      SmallVector<int64_t> extents = extentsOf(tile);
      llvm::erase(extents, 1);
      std::optional<Home> home = Home::of(tile);
      // A number for each row is not worth a line.
      if (extents.size() < 2 && home && !tile.getPlace())
        continue;
      emitRemark(tile.getLoc()) << "a tile of " << showSizes(extents)
                                << (home ? " stays in " : " passes through ")
                                << nameOf(home ? home->space() : Space::GM);
    }
  }

  cube::TaskOp task;
  const Chip &chip;
  DenseMap<Operation *, int64_t> positions;
  Packing ub;
};

} // namespace

namespace {
struct ChooseHomes : impl::ChooseHomesBase<ChooseHomes> {
  void runOnOperation() override {
    for (AllocOp tile : collect<AllocOp>(getOperation()))
      if (placeAskedFor(tile).value_or(Space::GM) != Space::GM &&
          !taskOf(tile)) {
        emitError(tile.getLoc(), "this tile cannot stay in ")
            << tile.getPlaceAttr().getValue()
            << ", since the statements that use it cannot run as one phase";
        return signalPassFailure();
      }
    for (cube::TaskOp task : collect<cube::TaskOp>(getOperation()))
      if (failed(HomeChooser(task).choose()))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
