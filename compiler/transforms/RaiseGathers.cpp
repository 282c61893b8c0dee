//===- RaiseGathers.cpp - Turns the loops of a gather into a map ----------===//
//
// Needs a verified kernel. A nest that fills a new tile with the slices which
// some indices choose becomes a map that picks them from a table, and so fuses
// with its users. The indices are checked first, unless their range is known.
//
//   %r = tile.alloc                      <checks>
//   tile.loop %i in %n {          ->     %r = tile.map(%x', %ids') {
//     r[i] = x[ids[i]]                     tile.pick %column[%id]
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ranges.h"
#include "compiler/analysis/Statement.h"
#include "compiler/builders/TileBuilder.h"
#include "compiler/transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_RAISEGATHERS
#include "compiler/transforms/Passes.h.inc"

/// From this many indices on, a reduction checks them faster than a loop.
constexpr double kManyIndices = 1 << 12;

namespace {
/// An index that is read from a tile, and goes through maps without axes.
struct Choice {
  ViewOp element;
  SmallVector<MapOp> maps;
  LinearForm limit;
};

class Gather : TileBuilder {
public:
  Gather(LoopOp outer, DenseSet<Value> &written)
      : TileBuilder(outer), outer(outer), written(written) {}

  bool match() {
    if (!matchNest())
      return false;
    auto dest = copy.getDest().getDefiningOp<ViewOp>();
    source = copy.getSource().getDefiningOp<ViewOp>();
    result = dest ? dest.getSource().getDefiningOp<AllocOp>() : nullptr;
    return result && source && isOutside(source.getSource()) &&
           isFirstWrite() && matchDest(Access::of(dest)) &&
           source.getType().getElementType() ==
               result.getType().getElementType() &&
           matchSource();
  }

  void raise() {
    Forms sizes = sizesOf(result);
    SmallVector<Value> inputs{view(table)};
    // Without its move, the loop still checks each index.
    bool keepsLoop = false;
    for (const Choice &choice : choices) {
      Value indices = viewOf(choice.element, sizes);
      inputs.push_back(through(choice.maps, indices));
      llvm::ConstantRange range = rangeOf(inputs.back(), written);
      if (range.isAllNonNegative() &&
          provablyAtMost(LinearForm(range.getSignedMax().getSExtValue()),
                         choice.limit - 1))
        continue;
      if (suitsReduction(indices))
        checkGreatest(choice, Access::of(indices));
      else
        keepsLoop = true;
    }
    setInsertionPointAfter(outer);
    Type element = result.getType().getElementType();
    Value picked = map(inputs, sizes, element, [&](ValueRange x) {
      return PickOp::create(*this, getSignless(element), x.front(),
                            x.drop_front());
    });
    Value dest = copy.getDest();
    copy.erase();
    dest.getDefiningOp()->erase();
    if (!keepsLoop)
      outer.erase();
    picked.setType(result.getType());
    picked.getDefiningOp<MapOp>().getSizesMutable().assign(result.getSizes());
    written.erase(result);
    result.replaceAllUsesWith(picked);
    if (llvm::any_of(usersOf(picked),
                     [&](Operation *user) { return writesTo(user, picked); }))
      written.insert(picked);
    result.erase();
  }

private:
  bool isOutside(Value tile) const {
    return !isDefinedIn(tile, outer) &&
           rootOf(tile) != AllocOp(result).getResult() &&
           !goesThroughUnfold(tile) && !rootOf(tile).getDefiningOp<IotaOp>();
  }

  bool matchNest() {
    for (LoopOp loop = outer; loop;) {
      loops.push_back(loop);
      auto busy = llvm::filter_to_vector(
          llvm::make_pointer_range(*loop.getBody()), [](Operation *op) {
            return !isMemoryEffectFree(op) && !isa<MapOp, LoadOp>(op);
          });
      if (busy.size() != 1 ||
          !LinearForm::of(loop.getCount()).isInvariantIn(outer))
        return false;
      copy = dyn_cast<MoveOp>(busy.front());
      loop = dyn_cast<LoopOp>(busy.front());
    }
    return copy != nullptr && copy.getDest().hasOneUse();
  }

  bool isFirstWrite() {
    return result->getBlock() == outer->getBlock() && !result.getStorage() &&
           llvm::all_of(result->getUsers(), [&](Operation *user) {
             return user == copy.getDest().getDefiningOp() ||
                    outer->isBeforeInBlock(
                        outer->getBlock()->findAncestorOpInBlock(*user));
           });
  }

  /// Each axis of the result is one loop's, or else whole.
  bool matchDest(const Access &dest) {
    Forms sizes = sizesOf(result);
    sliceAxes.resize(dest.rank(), -1);
    for (auto [axis, at] : llvm::enumerate(dest.coordinates)) {
      auto *loop = llvm::find_if(loops, [&, &at = at](LoopOp own) {
        return at.offset == LinearForm::ofAtom(own.getIndex());
      });
      if (at.walk.moves()
              ? at.offset != 0 || at.walk.step != 1 ||
                    dest.sizes[at.walk.axis] != sizes[axis]
              : loop == loops.end() ||
                    LinearForm::of(loop->getCount()) != sizes[axis] ||
                    !loopAxes.try_emplace(loop->getIndex(), axis).second)
        return false;
      if (at.walk.moves())
        sliceAxes[at.walk.axis] = static_cast<int>(axis);
    }
    return loopAxes.size() == loops.size() &&
           !llvm::is_contained(sliceAxes, -1) && sizesOf(source) == dest.sizes;
  }

  /// The same coordinate, as the whole result has it.
  std::optional<Access::Coordinate> widened(ViewOp own, unsigned axis) const {
    LinearForm offset = LinearForm::of(own.getMixedOffsets()[axis]);
    Walk walk = own.getWalk(axis);
    if (offset.isInvariantIn(outer))
      return Access::Coordinate{
          offset, walk.moves() ? Walk{sliceAxes[walk.axis], walk.step} : walk};
    for (auto [index, along] : loopAxes)
      if (!walk.moves() && offset == LinearForm::ofAtom(index))
        return Access::Coordinate{0, {along, 1}};
    return std::nullopt;
  }

  /// Whether the view has its coordinates in the whole result, each along an
  /// axis of its own.
  bool canWiden(ViewOp own, ArrayRef<unsigned> chosen = {}) const {
    llvm::SmallDenseSet<int> taken;
    return llvm::all_of(
        llvm::seq<unsigned>(own.getSource().getType().getRank()),
        [&](unsigned axis) {
          std::optional<Access::Coordinate> at = widened(own, axis);
          return llvm::is_contained(chosen, axis) ||
                 (at &&
                  (!at->walk.moves() || taken.insert(at->walk.axis).second));
        });
  }

  std::optional<Choice> choiceAt(unsigned axis) {
    auto offset = dyn_cast<Value>(source.getMixedOffsets()[axis]);
    auto index = offset ? offset.getDefiningOp<IndexOp>() : nullptr;
    auto load = index ? index.getNumber().getDefiningOp<LoadOp>() : nullptr;
    if (!load || !isDefinedIn(index, outer) || source.getWalk(axis).moves())
      return std::nullopt;
    Choice choice{{}, {}, sizesOf(source.getSource())[axis]};
    Value tile = load.getSource();
    for (MapOp map; (map = tile.getDefiningOp<MapOp>()) &&
                    map.getInputs().size() == 1 && isDefinedIn(map, outer);
         tile = map.getInputs().front())
      choice.maps.insert(choice.maps.begin(), map);
    choice.element = tile.getDefiningOp<ViewOp>();
    if (!choice.element || isDefinedIn(choice.element.getSource(), outer) ||
        rootOf(tile) == result.getResult() ||
        !typeOf(tile).getElementType().isInteger() || !canWiden(choice.element))
      return std::nullopt;
    return choice;
  }

  bool matchSource() {
    SmallVector<Access::Coordinate> coordinates;
    SmallVector<unsigned> chosen;
    Forms sizes = sizesOf(result);
    for (unsigned axis :
         llvm::seq<unsigned>(source.getSource().getType().getRank())) {
      if (std::optional<Choice> choice = choiceAt(axis)) {
        coordinates.push_back({0, {static_cast<int>(sizes.size()), 1}});
        sizes.push_back(choice->limit);
        chosen.push_back(axis);
        choices.push_back(*choice);
      } else {
        coordinates.push_back(
            widened(source, axis).value_or(Access::Coordinate{}));
      }
    }
    table = Access{
        source.getSource(), {coordinates.begin(), coordinates.end()}, sizes};
    return !choices.empty() && std::ssize(sizes) <= kMaxRank &&
           canWiden(source, chosen);
  }

  Value viewOf(ViewOp element, const Forms &sizes) {
    Access access{element.getSource(), {}, sizes};
    for (unsigned axis :
         llvm::seq<unsigned>(element.getSource().getType().getRank()))
      access.coordinates.push_back(widened(element, axis).value());
    return view(access);
  }

  Value through(ArrayRef<MapOp> maps, Value tile) {
    for (MapOp own : maps) {
      auto [type, dynamic] =
          typeAndSizes(sizesOf(tile), own.getType().getElementType());
      auto wide = cast<MapOp>(clone(*own));
      wide.getInputsMutable().assign(tile);
      wide.getSizesMutable().assign(dynamic);
      wide.getResult().setType(type);
      tile = wide;
    }
    return tile;
  }

  /// A loop over an argument's indices can run before anything is written,
  /// which a reduction does not.
  bool suitsReduction(Value indices) {
    Access access = Access::of(indices);
    double count = 1;
    for (auto [axis, size] : llvm::enumerate(access.sizes))
      count *= choices.size() > 1 || access.rootAxisOf(axis)
                   ? guessSize<double>(size)
                   : 1;
    Value root = rootOf(indices);
    bool comesFirst =
        llvm::isa<func::FuncOp>(outer->getParentOp()) &&
        llvm::none_of(outer->getBlock()->getArguments(), [&](Value argument) {
          return isWrittenBetween(argument, &outer->getBlock()->front(), outer);
        });
    return !llvm::isa<BlockArgument>(root) || written.contains(root) ||
           (count >= kManyIndices && comesFirst);
  }

  /// Taken as unsigned, a negative index is greater than any other.
  void checkGreatest(const Choice &choice, Access indices) {
    Value runs = constant(getBoolAttr(true));
    for (LoopOp loop : loops)
      runs = createOrFold<arith::AndIOp>(
          runs, atMost(1, LinearForm::of(loop.getCount())));
    for (auto [axis, size] : llvm::enumerate(indices.sizes))
      size = indices.rootAxisOf(axis) ? size : 1;
    when(runs, [&] {
      Type type = indices.elementType();
      Type bits =
          getIntegerType(type.getIntOrFloatBitWidth(), /*isSigned=*/false);
      auto recast = [&](Value tile, Type to) {
        return map(tile, sizesOf(tile), to,
                   [](ValueRange x) { return x.front(); });
      };
      SmallVector<int64_t> ones(indices.rank(), 1);
      Access greatest = Access::of(ReduceOp::create(
          *this, TileType::get(ones, bits), Function::Max,
          recast(view(indices), bits),
          llvm::to_vector(llvm::seq<int64_t>(indices.rank())), nullptr));
      while (greatest.rank() > 0)
        greatest.select(0, 0);
      Value number =
          LoadOp::create(*this, getI64Type(),
                         through(choice.maps, recast(view(greatest), type)));
      LinearForm index =
          LinearForm::ofAtom(IndexOp::create(*this, getIndexType(), number));
      CheckOp::create(*this, Fault::Index,
                      createOrFold<arith::AndIOp>(
                          atMost(0, index), atMost(index + 1, choice.limit)),
                      "index {0} is out of range for an axis of size {1}",
                      ValueRange{value(index), value(choice.limit)});
    });
  }

  LoopOp outer;
  DenseSet<Value> &written;
  SmallVector<LoopOp> loops;
  MoveOp copy;
  ViewOp source;
  AllocOp result;
  /// The axis of the result for each axis of a slice, and for each loop's
  /// index.
  Axes sliceAxes;
  llvm::SmallMapVector<Value, int, 4> loopAxes;
  SmallVector<Choice, 1> choices;
  Access table;
};
} // namespace

namespace {
struct RaiseGathers : impl::RaiseGathersBase<RaiseGathers> {
  void runOnOperation() override {
    DenseSet<Value> written = rootsWrittenBy(getOperation());
    // Inner loops come first, so a nest is erased after the turns of all its
    // loops.
    for (LoopOp loop : collect<LoopOp>(getOperation()))
      if (Gather gather(loop, written); gather.match())
        gather.raise();
  }
};
} // namespace

} // namespace fractile
