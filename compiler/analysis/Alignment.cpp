//===- Alignment.cpp - When a reshape can be a view -----------------------===//

#include "compiler/analysis/Alignment.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"

using namespace mlir;

namespace fractile {

using namespace tile;

bool isDense(const Access &source) {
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

/// Whether the axis starts at a block, so that its layout can pass unchanged.
static bool keepsItsBlocks(const Access &source, unsigned axis) {
  const auto &[offset, walk] =
      source.coordinates[source.rootAxisOf(axis).value_or(0)];
  return walk.step == 1 &&
         knownDivisor(offset) % source.layoutAlong(axis).block == 0;
}

std::optional<Alignment> align(const Access &source, Forms to) {
  if (source.isIota() || source.isUnfolded())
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
    } else if (int64_t repeat = from.back().asConstant().value_or(0);
               given == 1 && repeat > 1 && taken > 1 &&
               source.strideAlong(run.back()) > 0 &&
               llvm::none_of(run.drop_back(), [&](unsigned axis) {
                 return source.rootAxisOf(axis).has_value();
               })) {
      result.repeats[to.size()] = -repeat;
      result.isBeyondNumPy = true;
    } else if (!canMerge(source, run)) {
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

} // namespace fractile
