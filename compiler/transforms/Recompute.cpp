//===- Recompute.cpp - Computes maps where they are used ------------------===//
//
// Needs simplified IR. `tile-fuse` stores a map that is viewed, or is used by
// several statements. Where that would cost more than it saves, this pass first
// moves the view to the map's inputs, or gives the user a copy of the map.
//
//   %y = tile.map(%x)           %v = tile.view %x ...
//   %v = tile.view %y ...  ->   %y = tile.map(%v)
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/TileBuilder.h"
#include "compiler/transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_RECOMPUTE
#include "compiler/transforms/Passes.h.inc"

/// The most that a tree of maps may cost to be computed again for each user.
constexpr int64_t kCheap = 3;

static bool broadcasts(ViewOp view) {
  Access access = Access::of(view);
  return llvm::any_of(llvm::seq(access.rank()), [&](unsigned axis) {
    return !access.rootAxisOf(axis) && access.sizes[axis] != 1;
  });
}

/// Whether all that is computed for `tile` alone costs at most `budget`.
static bool spend(Value tile, int64_t &budget) {
  auto map = tile.getDefiningOp<MapOp>();
  if (!map)
    return !tile.getDefiningOp<MatmulOp>();
  // A chain of plain copies is not free.
  bool copies = llvm::any_of(map.getInputs(), isComputed);
  budget -= std::max<int64_t>(costOf(map), copies ? 1 : 0);
  return budget >= 0 && llvm::all_of(map.getInputs(), [&](Value input) {
           return spend(input, budget);
         });
}

static bool isCheap(Value tile) {
  int64_t budget = kCheap;
  return spend(tile, budget);
}

/// Whether it may be computed again for each element of a broadcast: it is a
/// constant, or at most converts.
static bool isNearlyFree(Value tile) {
  auto converts = [](ApplyOp apply) {
    return apply.getFunction() == Function::Convert &&
           !apply.getInputs().front().getType().isF64();
  };
  return isCheap(tile) && llvm::all_of(nodesOf(tile), [&](const Node &node) {
           auto map = node.tile.getDefiningOp<MapOp>();
           return !map || llvm::all_of(map.getOps<ApplyOp>(), converts);
         });
}

namespace {

class Recomputer {
public:
  explicit Recomputer(Operation *scope) : written(rootsWrittenBy(scope)) {}

  void sink(ViewOp view) {
    auto map = view.getSource().getDefiningOp<MapOp>();
    // A reshape has been aligned to the stored map's strides.
    if (!map || isReshaped(view) ||
        llvm::any_of(view->getUsers(), [&](Operation *user) {
          return isa<MapOp>(user) && isTableOf(view, user->getResult(0));
        }))
      return;
    bool isWorthIt = broadcasts(view) ? isNearlyFree(map)
                                      : isOnlyFor(map, view) || isCheap(map);
    if (!isWorthIt || !canMove(map, view))
      return;
    OpBuilder builder(view);
    IRMapping inputs;
    SmallVector<ViewOp> views;
    for (Value input : map.getInputs())
      if (isTableOf(input, map)) {
        inputs.map(input, TileBuilder(view).view(seenThrough(
                              Access::of(input), Access::of(view))));
      } else if (!inputs.contains(input)) {
        ViewOp &own = views.emplace_back(cast<ViewOp>(builder.clone(*view)));
        own.getSourceMutable().set(input);
        own.getResult().setType(TileType::get(view.getType().getShape(),
                                              typeOf(input).getElementType()));
        inputs.map(input, own.getResult());
      }
    auto copy = cast<MapOp>(builder.clone(*map, inputs));
    copy.getSizesMutable().assign(view.getSizes());
    copy.getResult().setType(view.getType());
    view.replaceAllUsesWith(copy.getResult());
    view.erase();
    if (map.use_empty())
      map.erase();
    for (ViewOp own : views)
      sink(own);
  }

  /// Gives `user` its own copy of each cheap map that it reads.
  void copyInputs(Operation *user) {
    for (OpOperand &operand : user->getOpOperands()) {
      auto map = operand.get().getDefiningOp<MapOp>();
      if (!map || isOnlyFor(map, user) || !isCheap(map) || !canMove(map, user))
        continue;
      Operation *copy = OpBuilder(user).clone(*map);
      user->replaceUsesOfWith(map, copy->getResult(0));
      if (map.use_empty())
        map.erase();
      copyInputs(copy);
    }
  }

private:
  static bool isOnlyFor(MapOp map, Operation *user) {
    return map->getBlock() == user->getBlock() &&
           llvm::all_of(map->getUsers(),
                        [&](Operation *each) { return each == user; });
  }

  bool canMove(MapOp map, Operation *place) {
    return !written.contains(map) &&
           llvm::none_of(map.getInputs(), [&](Value input) {
             return written.contains(rootOf(input)) &&
                    isWrittenBetween(input, map, place);
           });
  }

  DenseSet<Value> written;
};

} // namespace

namespace {
struct Recompute : impl::RecomputeBase<Recompute> {
  void runOnOperation() override {
    Recomputer recomputer(getOperation());
    for (ViewOp view : collect<ViewOp>(getOperation()))
      recomputer.sink(view);
    // In order, so that what is erased has been visited.
    for (Operation *op : collect<Operation *>(getOperation()))
      if (isa<ComputedOpInterface, MoveOp>(op))
        recomputer.copyInputs(op);
  }
};
} // namespace

} // namespace fractile
