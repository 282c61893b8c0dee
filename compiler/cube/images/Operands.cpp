//===- Operands.cpp - A convolution, while it still has its batch axes ----===//

#include "compiler/cube/images/Operands.h"

using namespace mlir;

namespace fractile {

using namespace tile;

Access firstMatrixOf(MatmulOp matmul, unsigned side) {
  Access access = Access::of(matmul->getOperand(side));
  while (access.rank() > 2)
    access.select(0, 0);
  if (side == 1)
    access.swapAxes(0, 1);
  return access;
}

std::optional<WindowedOperand> WindowedOperand::of(TileBuilder &builder,
                                                   MatmulOp matmul) {
  for (unsigned side : {0, 1})
    if (Access access = firstMatrixOf(matmul, side);
        access.isUnfolded() && !IndexMap(builder, access).isSelection())
      if (std::optional<Image> image = Image::of(builder, builder.view(access)))
        return WindowedOperand{side, *image};
  return std::nullopt;
}

/// Makes the root of a map's source its source. A view that clips must be the
/// whole root.
static bool dropView(IndexMap &map) {
  Access whole = Access::of(map.source.root);
  if (map.source == whole)
    return true;
  if (map.source.padded ||
      llvm::any_of(llvm::seq(map.source.rank()),
                   [&](unsigned axis) { return map.clips(axis); }))
    return false;
  for (IndexMap::Axis &axis : map.axes)
    for (Digit &digit : axis.digits) {
      std::optional<unsigned> own = digit.walk.moves()
                                        ? map.source.rootAxisOf(digit.walk.axis)
                                        : std::nullopt;
      digit.walk = own ? Walk{static_cast<int>(*own),
                              scaleStep(digit.walk.step,
                                        map.source.coordinates[*own].walk.step)}
                       : Walk{};
    }
  map.offsets = llvm::map_to_vector<2>(
      map.source.coordinates,
      [&](const Access::Coordinate &own) { return own.at(map.offsets); });
  map.source = whole;
  return true;
}

std::optional<IndexMap> mapOntoRoot(IndexBuilder &builder, Value tile) {
  IndexMap map(builder, Access::of(tile));
  if (!llvm::all_of(map.axes, std::mem_fn(&IndexMap::Axis::isWhole)) ||
      !dropView(map))
    return std::nullopt;
  auto reshape = map.source.root.getDefiningOp<ReshapeOp>();
  if (!reshape)
    return map.source.isUnfolded() ? std::nullopt : std::optional(map);

  // Each digit must take a whole axis of the reshape, which is some digits of
  // what lies below.
  std::optional<IndexMap> below = mapOntoRoot(builder, reshape.getSource());
  if (!below || !below->reshape(map.source.sizes))
    return std::nullopt;
  for (auto [axis, size] : llvm::enumerate(map.source.sizes))
    if (map.offsets[axis] != 0 || map.digitsAlong(axis) != (size == 1 ? 0 : 1))
      return std::nullopt;
  for (IndexMap::Axis &axis : map.axes)
    for (const Digit &digit : std::exchange(axis.digits, {})) {
      if (digit.walk.moves() &&
          (digit.walk.step != 1 ||
           digit.count != map.source.sizes[digit.walk.axis]))
        return std::nullopt;
      axis.digits.append(digit.walk.moves()
                             ? below->axes[digit.walk.axis].digits
                             : Digits{digit});
    }
  map.source = below->source;
  map.offsets = below->offsets;
  return map;
}

} // namespace fractile
