//===- Operands.h - A convolution, while it still has its batch axes ------===//

#ifndef FRACTILE_COMPILER_CUBE_IMAGES_OPERANDS_H
#define FRACTILE_COMPILER_CUBE_IMAGES_OPERANDS_H

#include "compiler/cube/plan/Image.h"

namespace fractile {

/// The first matrix of a matmul's operand, with K last.
Access firstMatrixOf(tile::MatmulOp matmul, unsigned side);

/// An operand whose windows overlap or are padded.
struct WindowedOperand {
  static std::optional<WindowedOperand> of(TileBuilder &builder,
                                           tile::MatmulOp matmul);

  unsigned side;
  /// Of its first matrix.
  Image image;
};

/// A tile's indices in its root, seen through any reshapes. None if digits
/// cannot describe them.
std::optional<IndexMap> mapOntoRoot(IndexBuilder &builder, mlir::Value tile);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_IMAGES_OPERANDS_H
