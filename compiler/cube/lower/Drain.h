//===- Drain.h - The ways out of L0C ----------------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_DRAIN_H
#define FRACTILE_COMPILER_CUBE_LOWER_DRAIN_H

#include "compiler/cube/lower/CoreBuilder.h"

namespace fractile {

/// Sums from row `top` on, and what fixpipe does to them on their way to a
/// tile, wherever that lives.
struct Drain {
  mlir::Value sums;
  LinearForm top = 0;
  bool adds = false;
  mlir::Value scale = {};
  mlir::Value offset = {};
  mlir::FloatAttr factor = {};
  bool relu = false;

  void into(CoreBuilder &builder, const Access &dest) const;

  /// For a chip without fixpipe. The sums go to UB a piece at a time, and what
  /// is left of the statement becomes one for the vector unit. `toBlock`
  /// narrows any of its tiles to the part that the sums are for.
  void throughUb(CoreBuilder &builder, tile::StatementOp statement,
                 llvm::function_ref<void(Access &)> toBlock) const;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_DRAIN_H
