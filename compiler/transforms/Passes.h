//===- Passes.h - The passes that know no target ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_PASSES_H
#define FRACTILE_COMPILER_TRANSFORMS_PASSES_H

#include "compiler/analysis/Collect.h"
#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace fractile {

#define GEN_PASS_DECL
#include "compiler/transforms/Passes.h.inc"

} // namespace fractile

#endif // FRACTILE_COMPILER_TRANSFORMS_PASSES_H
