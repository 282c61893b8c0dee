//===- ResolveReshapes.cpp - Gives each reshape strides -------------------===//
//
// Needs checked sizes. Guarantees that each reshape aliases its source, and
// says along which of the source's axes each of its own steps. Where the
// strides do not allow that, the source is first copied, as in NumPy.
//
//   tile.reshape %x : <8x6xf32> -> <8x2x3xf32>   ->   ... {along = [0, 1, 1]}
//
// Where NumPy's choice between the two cannot be known, and a later write to
// the source would show it, that is an error.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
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

static std::optional<SmallVector<int64_t>> align(const Access &source,
                                                 Forms to) {
  SmallVector<unsigned> axes;
  Forms from;
  for (auto [axis, size] : llvm::enumerate(source.sizes)) {
    if (size == 1)
      continue;
    if (source.layoutAlong(axis).isBlocked())
      return std::nullopt;
    axes.push_back(axis);
    from.push_back(size);
  }
  SmallVector<int64_t> along(to.size(), -1);
  while (!from.empty() && !to.empty()) {
    auto [taken, given] = lastRun(from, to);
    if (!canMerge(source, ArrayRef(axes).take_back(taken)))
      return std::nullopt;
    to.pop_back_n(given);
    std::fill_n(along.begin() + to.size(), given, axes.back());
    from.pop_back_n(taken);
    axes.pop_back_n(taken);
  }
  return along;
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

static LogicalResult resolve(ReshapeOp reshape) {
  Access source = Access::of(reshape.getSource());
  Forms sizes = sizesOf(reshape);
  std::optional<SmallVector<int64_t>> along =
      source.isIota() ? std::nullopt : align(source, sizes);
  // What aliases an argument here does so in NumPy too.
  bool isCertain =
      hasNumPysStrides(source) || (along && !isComputed(rootOf(source.root)));
  if (!isCertain && outlivesAWrite(reshape))
    return emitError(
        reshape.getLoc(),
        "the source of this reshape is written before the result is read, and "
        "whether NumPy would see that write depends on strides; reshape after "
        "the write");
  if (!along) {
    TileBuilder builder(reshape);
    Value copy = builder.alloc(source.sizes, source.elementType());
    builder.move(reshape.getSource(), copy);
    reshape.getSourceMutable().set(copy);
    along = align(Access::of(copy), sizes);
    emitRemark(reshape.getLoc())
        << "the reshape copies its source, whose strides do not allow a view";
  }
  reshape.setAlong(along);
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
