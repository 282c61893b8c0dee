//===- Passes.td - From loops over addresses to the LLVM dialect ----------===//

#ifndef FRACTILE_COMPILER_EMIT_PASSES_TD
#define FRACTILE_COMPILER_EMIT_PASSES_TD

include "compiler/transforms/PassBase.td"

class EmitPass<string flag, string what>
    : FractilePass<flag, what, ["::mlir::cf::ControlFlowDialect"] # VectorDialects>;

def LowerScalars : EmitPass<"lower-scalars",
    "Generate the code that reads and computes indices">;
def LowerToAbi : EmitPass<"lower-to-abi",
    "Turn arguments, buffers and checks into uses of the runtime's ABI">;
def OutlineTasks : EmitPass<"outline-tasks",
    "Turn parallel regions into functions that the runtime calls">;
def LowerLoops : EmitPass<"lower-loops",
    "Give loops the shape of machine code">;
def LowerToLLVM : EmitPass<"lower-to-llvm",
    "Convert all that is left to the LLVM dialect">;

#endif // FRACTILE_COMPILER_EMIT_PASSES_TD
