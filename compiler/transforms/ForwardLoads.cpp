//===- ForwardLoads.cpp - Computes indices on scalars ---------------------===//
//
// Guarantees that no load reads a map, unless the map is written to. An index
// that is computed from a tensor's elements then needs no buffer, and on the
// cube no vector program. Nor does a load read through an unfold.
//
//   %t = tile.map(%x) { add 1 }    ->    %e = tile.load %x
//   %n = tile.load %t                    %n = tile.apply add %e, %one
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/TileBuilder.h"
#include "compiler/transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_FORWARDLOADS
#include "compiler/transforms/Passes.h.inc"

namespace {

class Forwarder {
public:
  explicit Forwarder(Operation *scope) : written(rootsWrittenBy(scope)) {}

  /// The element of `tile`, computed where the tile is; null if it must be
  /// loaded where it is used.
  Value compute(Value tile) {
    if (Value known = elements.lookup(tile); known || written.contains(tile))
      return known;
    // One load serves all, so that loops see a constant.
    if (auto argument = dyn_cast<BlockArgument>(tile)) {
      OpBuilder top(
          &*llvm::find_if_not(*argument.getOwner(), llvm::IsaPred<DimOp>));
      return elements[tile] = LoadOp::create(
                 top, tile.getLoc(), getSignless(typeOf(tile).getElementType()),
                 tile);
    }
    auto map = tile.getDefiningOp<MapOp>();
    if (!map)
      return {};
    OpBuilder builder(map);
    IRMapping scalars;
    for (auto [input, argument] :
         llvm::zip_equal(map.getInputs(), map.getBody()->getArguments())) {
      Value element = compute(input);
      if (!element)
        element =
            LoadOp::create(builder, map.getLoc(), argument.getType(), input);
      scalars.map(argument, element);
    }
    for (Operation &op : map.getBody()->without_terminator()) {
      Type type = op.getResult(0).getType();
      bool converts = isa<arith::ExtFOp, arith::TruncFOp>(op);
      Value scalar = converts ? scalars.lookupOrDefault(op.getOperand(0))
                              : builder.clone(op, scalars)->getResult(0);
      // A half float is rounded, as it is for the tile's other users.
      if (converts || (isa<ApplyOp>(op) && isNarrowFloat(type)))
        scalar = ApplyOp::create(builder, op.getLoc(), type, Function::Convert,
                                 /*is_unsigned=*/false, scalar);
      scalars.map(op.getResult(0), scalar);
    }
    return elements[tile] = scalars.lookupOrDefault(
               map.getBody()->getTerminator()->getOperand(0));
  }

private:
  DenseSet<Value> written;
  DenseMap<Value, Value> elements;
};

} // namespace

namespace {
struct ForwardLoads : impl::ForwardLoadsBase<ForwardLoads> {
  void runOnOperation() override {
    SmallVector<LoadOp> loads = collect<LoadOp>(getOperation());
    if (loads.empty())
      return;
    Forwarder forwarder(getOperation());
    for (LoadOp load : loads)
      if (Value element = forwarder.compute(load.getSource())) {
        load.replaceAllUsesWith(element);
        load.erase();
      }
    for (LoadOp load : collect<LoadOp>(getOperation()))
      if (goesThroughUnfold(load.getSource()))
        load.getSourceMutable().set(TileBuilder(load).copyOf(load.getSource()));
  }
};
} // namespace

} // namespace fractile
