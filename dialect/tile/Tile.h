//===- Tile.h - The tile dialect --------------------------------*- C++ -*-===//

#ifndef FRACTILE_DIALECT_TILE_TILE_H
#define FRACTILE_DIALECT_TILE_TILE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace fractile::tile {

inline constexpr int64_t kMaxRank = 16;

/// The most elements that a tile may have, so that byte offsets fit 64 bits.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

/// Sizes given at the call are below this, and indices read from memory within
/// it. Products of one with a constant then rarely need a check.
inline constexpr int64_t kMaxRunTimeIndex = int64_t{1} << 40;

/// One axis of a layout, in elements. Index i lies at
/// `i / block * stride + i % block * inner`.
struct AxisLayout {
  int64_t stride = 0;
  int64_t block = 1;
  int64_t inner = 0;

  bool isBlocked() const { return block > 1; }
  /// The same addresses, without blocks if those follow on evenly.
  AxisLayout simplified() const {
    return isBlocked() && stride == block * inner ? AxisLayout{inner} : *this;
  }
  bool operator==(const AxisLayout &) const = default;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing finds this.
inline llvm::hash_code hash_value(const AxisLayout &axis) {
  return llvm::hash_combine(axis.stride, axis.block, axis.inner);
}

/// How a view moves along one axis of its source: by `step` for each step of
/// the view's own `axis`. With step 0 it stays at one index.
struct Walk {
  int axis = -1;
  int64_t step = 0;

  bool moves() const { return step != 0; }
  bool operator==(const Walk &) const = default;
};

} // namespace fractile::tile

#include "dialect/tile/TileDialect.h.inc"
#include "dialect/tile/TileEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/tile/TileAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/tile/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "dialect/tile/TileOps.h.inc"

namespace fractile::tile {

inline TileType typeOf(mlir::Value tile) {
  return llvm::cast<TileType>(tile.getType());
}

/// The scalar type that stands for `elementType` in the body of a map.
mlir::Type getSignless(mlir::Type elementType);

/// Checks that `function` takes these signless scalars and gives `result`.
mlir::LogicalResult verifyFunction(mlir::Operation *op, Function function,
                                   mlir::TypeRange inputs, mlir::Type result);

/// Checks that `layout` can describe a buffer of `type`.
mlir::LogicalResult
verifyLayout(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
             LayoutAttr layout, TileType type);

} // namespace fractile::tile

#endif // FRACTILE_DIALECT_TILE_TILE_H
