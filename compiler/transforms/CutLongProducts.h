//===- CutLongProducts.h - Adds up long products in 64 bits -----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_CUTLONGPRODUCTS_H
#define FRACTILE_COMPILER_TRANSFORMS_CUTLONGPRODUCTS_H

#include "dialect/tile/Tile.h"

namespace fractile {

/// Does for one statement what `tile-cut-long-products` does. The test of a
/// run-time K goes around `outer`, which is the statement or a loop that holds
/// no other. `prepare` may change the copy that is about to be cut into chunks.
void cutLongProduct(tile::StatementOp statement, mlir::Operation *outer,
                    llvm::function_ref<void(tile::StatementOp)> prepare);

} // namespace fractile

#endif // FRACTILE_COMPILER_TRANSFORMS_CUTLONGPRODUCTS_H
