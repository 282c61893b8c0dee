//===- ResolveReshapes.cpp - Gives each reshape strides -------------------===//
//
// Needs checked sizes. Guarantees that each reshape aliases its source, and
// says along which of the source's axes each of its own steps. Where the
// strides do not allow that, the source is first copied, as in NumPy, unless
// the reshape can be an unfold: its source is one, or only matmuls read it.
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

#include "compiler/analysis/Alignment.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_RESOLVERESHAPES
#include "compiler/transforms/Passes.h.inc"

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

/// The reshape's sizes for a leaf of its source's tree. A table keeps its last
/// axes.
static Forms shapeFor(Value leaf, ReshapeOp reshape) {
  Forms sizes = sizesOf(reshape);
  Forms own = sizesOf(leaf);
  sizes.append(own.begin() + reshape.getSource().getType().getRank(),
               own.end());
  return sizes;
}

/// Whether `tile`, which `user` alone reads, can be had at `reshape` in its
/// shape and without a copy.
static bool canSink(Value tile, Operation *user, ReshapeOp reshape) {
  MapOp map = movableMap(tile, reshape);
  if (!map)
    return user != reshape && std::ssize(shapeFor(tile, reshape)) <= kMaxRank &&
           align(Access::of(tile), shapeFor(tile, reshape)) &&
           !isWrittenBetween(tile, user, reshape);
  return llvm::all_of(map.getInputs(), [&](Value input) {
    return canSink(input, map, reshape);
  });
}

/// `rank` is the one that the reshape's source had.
static Value sink(Value tile, ReshapeOp reshape, int64_t rank) {
  MapOp map = movableMap(tile, reshape);
  ArrayRef<int64_t> extra = typeOf(tile).getShape().drop_front(rank);
  TileType type = TileType::get(llvm::to_vector(llvm::concat<const int64_t>(
                                    reshape.getType().getShape(), extra)),
                                typeOf(tile).getElementType());
  if (!map) {
    TileBuilder builder(reshape);
    Forms sizes = sizesOf(reshape);
    Forms own = sizesOf(tile);
    SmallVector<Value> dynamic(reshape.getSizes());
    for (auto [size, known] :
         llvm::zip_equal(ArrayRef(own).drop_front(rank), extra)) {
      sizes.push_back(size);
      if (ShapedType::isDynamic(known))
        dynamic.push_back(builder.value(size));
    }
    auto moved =
        ReshapeOp::create(builder, type, tile, dynamic, nullptr, nullptr);
    if (std::optional<Alignment> alignment = align(Access::of(tile), sizes))
      settle(moved, *alignment);
    return moved;
  }
  for (OpOperand &input : map.getInputsMutable())
    input.set(sink(input.get(), reshape, rank));
  map.getSizesMutable().assign(reshape.getSizes());
  map.getResult().setType(type);
  map->moveBefore(reshape);
  return map;
}

/// A pack copies the elements anyway.
static bool feedsOnlyMatmuls(ReshapeOp reshape) {
  return llvm::all_of(aliasesOf(reshape), [](Value alias) {
    return llvm::all_of(alias.getUsers(), [](Operation *user) {
      return isAlias(user) || isa<MatmulOp>(user);
    });
  });
}

static bool turnIntoUnfold(ReshapeOp reshape) {
  Access source = Access::of(reshape.getSource());
  if (!source.isUnfolded() && !feedsOnlyMatmuls(reshape))
    return false;
  TileBuilder builder(reshape);
  IndexMap map(builder, source);
  if (!map.reshape(sizesOf(reshape)))
    return false;
  // The same operands give its users the same type.
  reshape.replaceAllUsesWith(
      map.unfold(builder, reshape.getType(), reshape.getSizes()));
  reshape.erase();
  return true;
}

static LogicalResult resolve(ReshapeOp reshape) {
  if (canSink(reshape.getSource(), reshape, reshape)) {
    reshape.replaceAllUsesWith(sink(reshape.getSource(), reshape,
                                    reshape.getSource().getType().getRank()));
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
  } else if (!alignment && turnIntoUnfold(reshape)) {
    return success();
  }
  if (!alignment) {
    Value copy = TileBuilder(reshape).copyOf(reshape.getSource());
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
