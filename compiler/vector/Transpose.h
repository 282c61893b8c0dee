//===- Transpose.h - Loads across the grain ---------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_TRANSPOSE_H
#define FRACTILE_COMPILER_VECTOR_TRANSPOSE_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

/// The bytes that `loadTransposed` reads from each lane's row.
inline constexpr int64_t kTransposedBytes = 16;

/// Reads `kTransposedBytes` from each of `width` rows of `access`, which start
/// at `index` and follow on along `laneAxis`. Gives one vector of stored bits
/// for each element of a row. The width is a multiple of 4.
llvm::SmallVector<mlir::Value> loadTransposed(VectorBuilder &builder,
                                              const Access &access, Forms index,
                                              unsigned laneAxis, int64_t width);

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_TRANSPOSE_H
