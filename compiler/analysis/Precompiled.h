//===- Precompiled.h - Headers that nearly every pass parses --------------===//

#ifndef FRACTILE_COMPILER_ANALYSIS_PRECOMPILED_H
#define FRACTILE_COMPILER_ANALYSIS_PRECOMPILED_H

#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/TypeSwitch.h"

#endif // FRACTILE_COMPILER_ANALYSIS_PRECOMPILED_H
