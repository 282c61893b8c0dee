//===- Passes.h - The CPU's passes ------------------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_PASSES_H
#define FRACTILE_COMPILER_CPU_PASSES_H

#include "compiler/analysis/Collect.h"
#include "dialect/cpu/Cpu.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace fractile {

class Survey;

/// These passes choose; see target/Choices.h.
std::unique_ptr<mlir::Pass> createFuseRows(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createVersionMatmuls(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createPlanMatmuls(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createDistribute(Survey *survey = nullptr);
std::unique_ptr<mlir::Pass> createLowerMoves(Survey *survey = nullptr);

#define GEN_PASS_DECL
#include "compiler/cpu/Passes.h.inc"

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_PASSES_H
