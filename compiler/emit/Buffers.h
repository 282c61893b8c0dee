//===- Buffers.h - What any emitter needs to know of a local tile ---------===//

#ifndef FRACTILE_COMPILER_EMIT_BUFFERS_H
#define FRACTILE_COMPILER_EMIT_BUFFERS_H

#include "compiler/builders/IndexBuilder.h"
#include "dialect/tile/Tile.h"

namespace fractile {

std::optional<int64_t> staticBytes(tile::AllocOp alloc);

LinearForm blocksAlong(IndexBuilder &builder, tile::AllocOp alloc,
                       int64_t axis);

/// The answer to a `tile.stride`.
mlir::Value strideInBytes(IndexBuilder &builder, tile::AllocOp alloc,
                          int64_t axis);

/// The last op in the block of a tile or a pointer that may use an address
/// derived from it.
mlir::Operation *lastUse(mlir::Value buffer);

} // namespace fractile

#endif // FRACTILE_COMPILER_EMIT_BUFFERS_H
