//===- OutlineTasks.cpp - Makes tasks of parallel regions -----------------===//
//
// Needs the result of `lower-to-abi`. The body of each `cpu.parallel` becomes
// a `runtime::Task`, which gets the values it uses through the caller's stack
// and its workspace from the thread that runs it.
//
//   cpu.parallel %r x %c {...}   ->   llvm.call %parallel(%context, @task0,
//                                                          %captures, %grid)
//
//===----------------------------------------------------------------------===//

#include "compiler/emit/Passes.h"
#include "compiler/emit/RuntimeCalls.h"
#include "dialect/cpu/Cpu.h"
#include "runtime/abi/Abi.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_OUTLINETASKS
#include "compiler/emit/Passes.h.inc"

static void outline(cpu::ParallelOp parallel, StringRef name) {
  bool isNested = collect<cpu::ParallelOp>(parallel).size() > 1;
  RuntimeBuilder caller(parallel);
  Type pointer = caller.pointerType();
  Type i64 = caller.getI64Type();
  OpBuilder beside(caller.function);
  LLVM::LLVMFuncOp task = createAbiFunction(
      beside, parallel.getLoc(), name, {pointer, pointer, i64, i64, i64, i64});
  task.setLinkage(LLVM::Linkage::Internal);
  Operation *end = &task.front().front();
  RuntimeBuilder callee(end);

  Region &body = parallel.getRegion();
  SetVector<Value> used;
  getUsedValuesDefinedAbove(body, used);
  SmallVector<Value> captures;
  for (Value outer : used) {
    Value inner;
    if (outer == caller.function.getArgument(0)) {
      inner = task.getArgument(0);
    } else if (matchPattern(outer, m_Constant())) {
      inner = callee.clone(*outer.getDefiningOp())->getResult(0);
    } else {
      inner =
          callee.loadField(task.getArgument(1),
                           captures.size() * sizeof(int64_t), outer.getType());
      captures.push_back(outer);
    }
    replaceAllUsesInRegionWith(outer, inner, body);
  }
  for (BlockArgument bound : body.getArguments())
    bound.replaceAllUsesWith(arith::IndexCastOp::create(
        callee, bound.getType(), task.getArgument(2 + bound.getArgNumber())));
  parallel.getBody()->getTerminator()->erase();
  task.front().getOperations().splice(end->getIterator(),
                                      parallel.getBody()->getOperations());

  SmallVector<Value> grid{parallel.getRows(), parallel.getColumns()};
  for (int64_t cost : parallel.getCost())
    grid.push_back(caller.i64(cost));
  grid.push_back(caller.i64(isNested ? 1 : 0));
  static_assert(sizeof(runtime::Grid) == 6 * sizeof(int64_t));
  BailOp::create(caller,
                 caller.call(offsetof(runtime::Table, parallel),
                             caller.getI32Type(),
                             {LLVM::AddressOfOp::create(caller, task),
                              caller.spill(captures), caller.spill(grid)}));
  parallel.erase();
}

namespace {
struct OutlineTasks : impl::OutlineTasksBase<OutlineTasks> {
  void runOnOperation() override {
    // Outer regions first, so that an inner one spills to its own task's stack.
    SmallVector<cpu::ParallelOp> regions =
        collect<cpu::ParallelOp>(getOperation());
    for (auto [number, parallel] : llvm::enumerate(llvm::reverse(regions)))
      outline(parallel, "task" + std::to_string(number));
  }
};
} // namespace

} // namespace fractile
