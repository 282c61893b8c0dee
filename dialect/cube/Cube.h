//===- Cube.h - The cube dialect --------------------------------*- C++ -*-===//

#ifndef FRACTILE_DIALECT_CUBE_CUBE_H
#define FRACTILE_DIALECT_CUBE_CUBE_H

#include "dialect/tile/Tile.h"
#include "runtime/cube/isa/Parts.h"

#include "dialect/cube/CubeDialect.h.inc"
#include "dialect/cube/CubeEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/cube/CubeAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/cube/CubeTypes.h.inc"

namespace fractile::cube {

/// Each pair of enums is generated from one table.
inline runtime::cube::Space toRuntime(Space space) {
  return static_cast<runtime::cube::Space>(space);
}
inline runtime::cube::Unit toRuntime(Unit unit) {
  return static_cast<runtime::cube::Unit>(unit);
}

inline const runtime::cube::SpaceInfo &infoOf(Space space) {
  return runtime::cube::kSpaceInfo[toRuntime(space)];
}

/// Null until `cube-plan-matmuls` has run.
inline PlanAttr planOf(tile::MatmulOp matmul) {
  return llvm::dyn_cast_if_present<PlanAttr>(matmul.getPlanAttr());
}

bool isMatrix(mlir::Type type);
/// Or in a task, which will be.
bool isInPhase(mlir::Operation *op);

/// The result of the `alloc` that a buffer is a slot or a window of.
mlir::Value placeOf(mlir::Value buffer);

/// These take a buffer or a tile.
Space spaceOf(mlir::Value matrix);
mlir::Type elementTypeOf(mlir::Value matrix);

/// The rows and columns that the sizes of a buffer are multiples of.
std::array<int64_t, 2> fractalOf(Space space, mlir::Type elementType);

/// The pipe that runs `op`, if one does.
std::optional<Pipe> pipeOf(mlir::Operation *op);

} // namespace fractile::cube

#define GET_OP_CLASSES
#include "dialect/cube/CubeOps.h.inc"

#endif // FRACTILE_DIALECT_CUBE_CUBE_H
