//===- Tile.h - The tile dialect --------------------------------*- C++ -*-===//

#ifndef FRACTILE_DIALECT_TILE_TILE_H
#define FRACTILE_DIALECT_TILE_TILE_H

#include "runtime/abi/Functions.h"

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

/// For each axis of one tile, the axis of another that it runs along, or
/// `kContracted`.
using Axes = llvm::SmallVector<int, 4>;
inline constexpr int kContracted = -1;

/// The values of a loop's index: from 0, or else from past `after`, to `limit`.
struct IndexLimits {
  mlir::Value limit;
  bool includesLimit = false;
  mlir::Value after = {};
};

} // namespace fractile::tile

#include "dialect/tile/TileAttrInterfaces.h.inc"
#include "dialect/tile/TileDialect.h.inc"
#include "dialect/tile/TileEnums.h.inc"
#include "dialect/tile/TileOpInterfaces.h.inc"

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

/// The row of the table of dtypes that an element type stands for.
std::optional<runtime::DType> findDType(mlir::Type type);

/// The same for a type that a tile can hold.
inline runtime::DType toDType(mlir::Type type) {
  return findDType(type).value();
}

/// Both enums are generated from one table.
inline runtime::Function toRuntime(Function function) {
  return static_cast<runtime::Function>(function);
}

inline const runtime::FunctionInfo &infoOf(Function function) {
  return infoOf(toRuntime(function));
}

/// The signless scalar that changes no result of `add`, `mul`, `min` or `max`.
mlir::TypedAttr neutralElementOf(Function function, mlir::Type element);

/// Whether it is a float that is computed in `f32`, and rounded.
inline bool isNarrowFloat(mlir::Type type) {
  return llvm::isa<mlir::FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

/// Whether `op` is a view, a reshape or an unfold.
bool isAlias(mlir::Operation *op);

/// The argument or new tile that `tile` aliases. Two roots never share memory
/// that is written: the launch sees to that for arguments.
mlir::Value rootOf(mlir::Value tile);

/// Whether there is an unfold between `tile` and its root.
bool goesThroughUnfold(mlir::Value tile);

/// Whether `op` is inside a loop that `runsOnDevice`.
bool isOnDevice(mlir::Operation *op);

/// Gives `op` a body of so many indices, and checks for one.
void addLoopBody(mlir::OpBuilder &builder, mlir::OperationState &state,
                 unsigned indices);
mlir::LogicalResult verifyLoopBody(mlir::Operation *op, unsigned indices);

/// Says that `op` cannot appear here in a kernel.
mlir::LogicalResult refuseInKernel(mlir::Operation *op);

/// Checks the types of a product. A pack widens integers, which `isPlanned`
/// allows.
mlir::LogicalResult verifyProduct(mlir::Operation *op, TileType lhs,
                                  TileType rhs, TileType result,
                                  bool isPlanned);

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
