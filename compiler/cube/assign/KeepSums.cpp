//===- KeepSums.cpp - Keeps sums in L0C from one matmul to the next -------===//
//
// Needs split statements. A task's own tile that matmuls add to stays in L0C,
// if there is room. Guarantees that its readers are then plain copies, for
// fixpipe.
//
//   acc = 0                         cube.keep %acc in <l0c>
//   loop { acc += a @ b }     ->    ...
//   out = exp(acc)                  t = acc; out = exp(t)
//
//===----------------------------------------------------------------------===//

#include "compiler/cube/Passes.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_KEEPSUMS
#include "compiler/cube/Passes.h.inc"

using cube::Space;

/// The one matrix that matmuls add to, if nothing else writes the tile but to
/// clear it.
static std::optional<Access> findSums(AllocOp buffer, const Users &users) {
  std::optional<Access> sums;
  for (StatementOp writer : users.writers) {
    Access dest = Access::of(writer.getDest());
    MatmulOp matmul = writer.getMatmul();
    if (clears(writer) && (isWhole(writer.getDest()) || isWholeMatrix(dest)))
      continue;
    if (!matmul || writer.getSource() != matmul.getResult() ||
        readsUnfolded(matmul) ||
        typeOf(matmul).getElementType() != sumTypeOf(matmul) ||
        dest.elementType() != sumTypeOf(matmul) || !isWholeMatrix(dest) ||
        sums.value_or(dest) != dest ||
        llvm::is_contained(users.readers, writer))
      return std::nullopt;
    sums = dest;
  }
  bool adds = llvm::any_of(users.writers,
                           [](StatementOp each) { return each.getAdds(); });
  return users.isPlain && (adds || buffer.getPlace()) ? sums : std::nullopt;
}

/// Whether it does no more to the sums than fixpipe's rounding.
static bool onlyDrains(StatementOp reader, const Access &sums) {
  Type stored = reader.getDest().getType().getElementType();
  Value value = unconverted(reader.getSource(), stored);
  if (auto rounds = value.getDefiningOp<arith::TruncFOp>();
      rounds && rounds.getType() == stored)
    value = originOf(rounds.getIn());
  return isa<TileType>(value.getType()) && !isComputed(value) &&
         Access::of(value) == sums &&
         llvm::hasSingleElement(leavesOf(reader.getSource())) &&
         !goesThroughUnfold(reader.getDest()) &&
         (isa<FloatType>(stored) ? sums.elementType().isF32()
                                 : stored == sums.elementType());
}

static void drainFor(StatementOp reader, const Access &sums) {
  StatementBuilder builder(reader);
  Access copy = sums;
  copy.root = builder.alloc(sizesOf(sums.root), sums.elementType());
  Value source = builder.view(sums);
  builder.assign(source, builder.view(copy));
  builder.rebuild(reader, {[&](Access &access, const Axes &) {
                    if (access.root == sums.root)
                      access.root = copy.root;
                  }});
  reader.erase();
}

static LogicalResult keepSums(AllocOp buffer, cube::TaskOp task) {
  std::optional<Space> place = placeAskedFor(buffer);
  if (place.value_or(Space::L0C) != Space::L0C)
    return success();
  Users users(buffer);
  std::optional<Access> sums = findSums(buffer, users);
  if (!sums)
    return place ? emitError(buffer.getLoc(),
                             "the chip has no path to L0C for this tile; only "
                             "whole matmuls, "
                             "in fp32 or int32, can write there, and zeros")
                 : success();
  std::array extents{boundOf(sums->sizes[0]), boundOf(sums->sizes[1])};
  cube::BufferType type =
      bufferFor(Space::L0C, extents[0], extents[1], sums->elementType());
  if (!type)
    return place ? refusePlace(buffer, extents, kMaxElements,
                               residentShareOf(chipOf(task), Space::L0C))
                 : success();
  Home home = Home::keepMatrix(*sums, type, 1);
  if (int64_t room = roomIn(task, Space::L0C, 1); room < 0) {
    home.buffer.user_begin()->erase();
    home.buffer.getDefiningOp()->erase();
    return place ? refusePlace(buffer, extents, type.getBytes(),
                               room + type.getBytes())
                 : success();
  }
  for (StatementOp reader : users.readers)
    if (!onlyDrains(reader, *sums))
      drainFor(reader, *sums);
  return success();
}

namespace {
struct KeepSums : impl::KeepSumsBase<KeepSums> {
  void runOnOperation() override {
    for (AllocOp buffer : collect<AllocOp>(getOperation()))
      if (cube::TaskOp task = taskOf(buffer);
          task && failed(keepSums(buffer, task)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
