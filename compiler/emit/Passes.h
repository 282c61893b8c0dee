//===- Passes.h - From loops over addresses to the LLVM dialect -*- C++ -*-===//

#ifndef FRACTILE_COMPILER_EMIT_PASSES_H
#define FRACTILE_COMPILER_EMIT_PASSES_H

#include "compiler/analysis/Collect.h"
#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace fractile {

#define GEN_PASS_DECL
#include "compiler/emit/Passes.h.inc"

} // namespace fractile

#endif // FRACTILE_COMPILER_EMIT_PASSES_H
