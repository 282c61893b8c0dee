//===- Blocks.cpp - Narrows a group of statements to one block ------------===//

#include "compiler/builders/Blocks.h"

#include "compiler/builders/StatementBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

void moveBuffer(Value buffer, OpBuilder::InsertPoint place) {
  Block *home = buffer.getParentBlock();
  for (Value alias : aliasesOf(buffer))
    if (alias.getParentBlock() == home)
      alias.getDefiningOp()->moveBefore(place.getBlock(), place.getPoint());
}

/// Null if no slab cuts it.
static AllocOp shrink(AllocOp buffer, ArrayRef<Slab> slabs) {
  Forms sizes = sizesOf(buffer);
  bool isCut = false;
  for (const auto &[cut, span] : slabs)
    if (auto found = cut->rootAxes.find(buffer); found != cut->rootAxes.end()) {
      sizes[found->second] = span.size;
      isCut = true;
    }
  if (!isCut)
    return {};
  AllocOp small =
      TileBuilder(buffer).alloc(sizes, buffer.getType().getElementType());
  small.setStorageAttr(buffer.getStorageAttr());
  small.setPlaceAttr(buffer.getPlaceAttr());
  return small;
}

void moveIntoBlock(const Group &group, ArrayRef<Slab> slabs,
                   OpBuilder::InsertPoint place) {
  Block *home = group.units.front()->getBlock();
  for (Value local : group.locals)
    if (local.getParentBlock() == home)
      moveBuffer(local, place);
  for (Operation *unit : group.units)
    unit->moveBefore(place.getBlock(), place.getPoint());
  if (slabs.empty())
    return;

  DenseMap<Value, Value> shrunk;
  for (Value local : group.locals)
    if (AllocOp small = shrink(local.getDefiningOp<AllocOp>(), slabs))
      shrunk[local] = small;
  for (const Uses *member : group.members) {
    StatementOp statement = member->statement;
    auto narrow = [&](Access &access, const Axes &axes) {
      Value small = shrunk.lookup(access.root);
      for (const auto &[cut, span] : slabs) {
        std::optional<unsigned> axis = cut->axisOf(statement);
        const auto *own = axis ? llvm::find(axes, *axis) : axes.end();
        if (own == axes.end())
          continue;
        access.slice(own - axes.begin(), span.offset, span.size);
        if (auto found = cut->rootAxes.find(access.root);
            small && found != cut->rootAxes.end())
          access.coordinates[found->second] = {
              0, {static_cast<int>(own - axes.begin()), 1}};
      }
      if (small)
        access.root = small;
    };
    StatementBuilder(statement).rebuild(statement, {narrow});
    statement.erase();
  }
  for (Value buffer : shrunk.keys())
    eraseIfUnused(buffer.getDefiningOp<AllocOp>());
}

} // namespace fractile
