//===- Passes.h - The cube's passes -----------------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PASSES_H
#define FRACTILE_COMPILER_CUBE_PASSES_H

#include "compiler/analysis/Collect.h"
#include "dialect/cube/Cube.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace fractile {

class Survey;

/// These passes choose; see target/Choices.h.
std::unique_ptr<mlir::Pass> createPlanCubeMatmuls(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createFormTasks(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createAssignCores(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createLowerVectorMoves(Survey *survey = nullptr);

#define GEN_PASS_DECL
#include "compiler/cube/Passes.h.inc"

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_PASSES_H
