//===- Blocks.h - Narrows a group of statements to one block ----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_BLOCKS_H
#define FRACTILE_COMPILER_BUILDERS_BLOCKS_H

#include "compiler/analysis/Group.h"

namespace fractile {

/// The part of a cut that one block covers.
struct Slab {
  const Cut *cut;
  Span span;
};

/// Moves the group to `place`, which all of its indices reach, and rebuilds it
/// there for one block. Its local buffers come along, and shrink to the block.
void moveIntoBlock(const Group &group, llvm::ArrayRef<Slab> slabs,
                   mlir::OpBuilder::InsertPoint place);

/// Moves the definitions of a local buffer and of its aliases, as far as they
/// are in its own block, to `place`.
void moveBuffer(mlir::Value buffer, mlir::OpBuilder::InsertPoint place);

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_BLOCKS_H
