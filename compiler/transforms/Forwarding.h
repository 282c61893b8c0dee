//===- Forwarding.h - Computing a stored tile where it is read --*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_FORWARDING_H
#define FRACTILE_COMPILER_TRANSFORMS_FORWARDING_H

#include "compiler/builders/StatementBuilder.h"

namespace fractile {

/// Whether what `producer` stores may be computed in the later `consumer`
/// instead.
bool canWait(tile::StatementOp producer, tile::StatementOp consumer);

/// The values that storing `tile` as `type` would give.
mlir::Value asStored(StatementBuilder &builder, mlir::Value tile,
                     mlir::Type type);

} // namespace fractile

#endif // FRACTILE_COMPILER_TRANSFORMS_FORWARDING_H
