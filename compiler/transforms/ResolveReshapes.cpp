//===- ResolveReshapes.cpp - Gives each reshape strides -------------------===//
//
// Needs checked sizes. Guarantees that each reshape aliases its source, and
// says along which of the source's axes each of its own steps. Where the
// strides do not allow that, the source is first copied, as in NumPy.
//
//   tile.reshape %x : <8x6xf32> -> <8x2x3xf32>   ->   ... {along = [0, 1, 1]}
//
// A reshape of a map moves to the map's inputs if they all allow it, so that
// the map can still fuse. An input that is broadcast within each group, such as
// a scale, then gets an axis that repeats.
//
// Where NumPy's choice between the two cannot be known, and a later write to
// the source would show it, that is an error.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/support/TileBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_RESOLVERESHAPES
#include "compiler/Passes.h.inc"

/// Whether the source is a whole row-major buffer, whatever its sizes.
static bool isDense(const Access &source) {
  auto alloc = source.root.getDefiningOp<AllocOp>();
  return (isComputed(source.root) || (alloc && !alloc.getStorage())) &&
         source == Access::of(source.root);
}

/// Whether the axes, taken together, are evenly spaced.
static bool canMerge(const Access &source, ArrayRef<unsigned> axes) {
  return isDense(source) ||
         llvm::all_of(llvm::zip(axes, axes.drop_front()), [&](auto pair) {
           auto [outer, inner] = pair;
           std::optional<int64_t> far = source.strideAlong(outer);
           std::optional<int64_t> near = source.strideAlong(inner);
           return far && near && source.sizes[inner] * *near == *far;
         });
}

/// The product, unless it has two run-time factors.
static std::optional<LinearForm> productOf(ArrayRef<LinearForm> sizes) {
  LinearForm product = 1;
  for (const LinearForm &size : sizes) {
    if (!size.asConstant() && !product.asConstant())
      return std::nullopt;
    product = size.asConstant() ? product * size.constantTerm()
                                : size * product.constantTerm();
  }
  return product;
}

/// The fewest last axes of each shape that are known to hold equally many
/// elements; failing that, all of both.
static std::pair<size_t, size_t> lastRun(ArrayRef<LinearForm> from,
                                         ArrayRef<LinearForm> to) {
  for (size_t taken = 1; taken <= from.size(); ++taken)
    if (std::optional<LinearForm> product = productOf(from.take_back(taken)))
      for (size_t given = 1; given <= to.size(); ++given)
        if (productOf(to.take_back(given)) == product)
          return {taken, given};
  return {from.size(), to.size()};
}

namespace {
struct Alignment {
  SmallVector<int64_t> along;
  SmallVector<int64_t> repeats;
  /// Whether NumPy could not have made this view.
  bool isBeyondNumPy = false;
};
} // namespace

/// Whether the axis starts at a block, so that its layout can pass unchanged.
static bool keepsItsBlocks(const Access &source, unsigned axis) {
  const auto &[offset, walk] =
      source.coordinates[source.rootAxisOf(axis).value_or(0)];
  return walk.step == 1 &&
         knownDivisor(offset) % source.layoutAlong(axis).block == 0;
}

static std::optional<Alignment> align(const Access &source, Forms to) {
  if (source.isIota())
    return std::nullopt;
  SmallVector<unsigned> axes =
      llvm::filter_to_vector(llvm::seq(source.rank()), [&](unsigned axis) {
        return source.sizes[axis] != 1;
      });
  Forms from = llvm::map_to_vector<2>(
      axes, [&](unsigned axis) { return source.sizes[axis]; });
  Alignment result{SmallVector<int64_t>(to.size(), -1),
                   SmallVector<int64_t>(to.size(), 1)};
  while (!from.empty() && !to.empty()) {
    auto [taken, given] = lastRun(from, to);
    ArrayRef<unsigned> run = ArrayRef(axes).take_back(taken);
    to.pop_back_n(given);
    if (llvm::any_of(run, [&](unsigned axis) {
          return source.layoutAlong(axis).isBlocked();
        })) {
      if (taken > 1 || given > 1 || !keepsItsBlocks(source, run.front()))
        return std::nullopt;
    } else if (!canMerge(source, run)) {
      int64_t repeat = from.back().asConstant().value_or(0);
      if (given > 1 || repeat < 1 || source.rootAxisOf(run.back()) ||
          !canMerge(source, run.drop_back()))
        return std::nullopt;
      run = run.drop_back();
      result.repeats[to.size()] = repeat;
      result.isBeyondNumPy = true;
    }
    std::fill_n(result.along.begin() + to.size(), given, run.back());
    from.pop_back_n(taken);
    axes.pop_back_n(taken);
  }
  return result;
}

/// Whether NumPy's strides for the source are ours, and all known. It lays out
/// a computed array after its inputs.
static bool hasNumPysStrides(const Access &source) {
  auto map = source.root.getDefiningOp<MapOp>();
  if (map && map.getInputs().empty() && isDense(source))
    return true;
  return !isComputed(rootOf(source.root)) &&
         llvm::all_of(llvm::seq(source.rank()), [&](unsigned axis) {
           return source.strideAlong(axis) && source.sizes[axis].asConstant();
         });
}

static bool outlivesAWrite(ReshapeOp reshape) {
  for (Value alias : aliasesOf(reshape))
    for (Operation *user : alias.getUsers())
      if (isWrittenBetween(reshape, reshape, user))
        return true;
  return false;
}

static void settle(ReshapeOp reshape, const Alignment &alignment) {
  reshape.setAlong(alignment.along);
  reshape.setRepeats(alignment.repeats);
}

/// The map that gives `tile`, if it has one use and is in the reshape's block.
static MapOp movableMap(Value tile, ReshapeOp reshape) {
  auto map = tile.getDefiningOp<MapOp>();
  return map && map->hasOneUse() && map->getBlock() == reshape->getBlock()
             ? map
             : nullptr;
}

/// Whether `tile`, which `user` alone reads, can be had at `reshape` in its
/// shape and without a copy.
static bool canSink(Value tile, Operation *user, ReshapeOp reshape) {
  MapOp map = movableMap(tile, reshape);
  if (!map)
    return user != reshape && align(Access::of(tile), sizesOf(reshape)) &&
           !isWrittenBetween(tile, user, reshape);
  return llvm::all_of(map.getInputs(), [&](Value input) {
    return canSink(input, map, reshape);
  });
}

static Value sink(Value tile, ReshapeOp reshape) {
  OpBuilder builder(reshape);
  TileType type = TileType::get(reshape.getType().getShape(),
                                typeOf(tile).getElementType());
  MapOp map = movableMap(tile, reshape);
  if (!map) {
    auto own = ReshapeOp::create(builder, reshape.getLoc(), type, tile,
                                 reshape.getSizes(), nullptr, nullptr);
    if (std::optional<Alignment> alignment =
            align(Access::of(tile), sizesOf(reshape)))
      settle(own, *alignment);
    return own;
  }
  for (OpOperand &input : map.getInputsMutable())
    input.set(sink(input.get(), reshape));
  map.getSizesMutable().assign(reshape.getSizes());
  map.getResult().setType(type);
  map->moveBefore(reshape);
  return map;
}

static LogicalResult resolve(ReshapeOp reshape) {
  if (canSink(reshape.getSource(), reshape, reshape)) {
    reshape.replaceAllUsesWith(sink(reshape.getSource(), reshape));
    reshape.erase();
    return success();
  }
  Access source = Access::of(reshape.getSource());
  Forms sizes = sizesOf(reshape);
  std::optional<Alignment> alignment = align(source, sizes);
  if (outlivesAWrite(reshape)) {
    if (alignment && alignment->isBeyondNumPy)
      alignment.reset();
    // What aliases an argument here does so in NumPy too.
    if (!hasNumPysStrides(source) &&
        (!alignment || isComputed(rootOf(source.root))))
      return emitError(reshape.getLoc(),
                       "the source of this reshape is written before the "
                       "result is read, and "
                       "whether NumPy would see that write depends on strides; "
                       "reshape after the write");
  }
  if (!alignment) {
    TileBuilder builder(reshape);
    Value copy = builder.alloc(source.sizes, source.elementType());
    builder.move(reshape.getSource(), copy);
    reshape.getSourceMutable().set(copy);
    alignment = align(Access::of(copy), sizes);
    emitRemark(reshape.getLoc())
        << "the reshape copies its source, whose strides do not allow a view";
  }
  if (alignment)
    settle(reshape, *alignment);
  return success();
}

namespace {
struct ResolveReshapes : impl::ResolveReshapesBase<ResolveReshapes> {
  void runOnOperation() override {
    for (ReshapeOp reshape : collect<ReshapeOp>(getOperation()))
      if (failed(resolve(reshape)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
