//===- Passes.td - The cube's passes -----------------------*- tablegen -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PASSES_TD
#define FRACTILE_COMPILER_CUBE_PASSES_TD

include "compiler/transforms/PassBase.td"

class CubePass<string flag, string what>
    : FractilePass<flag, what, ["::fractile::cube::CubeDialect", "::mlir::LLVM::LLVMDialect"]>;

def InsertCubeChecks : CubePass<"cube-insert-checks",
    "Check the windows and slots of hand-written phases">;
def PlaceImages : CubePass<"cube-place-images",
    "Make an unfolded operand the left one, and store those out of reach">;
def PlanCubeMatmuls : CubePass<"cube-plan-matmuls",
    "Choose or check the tiles in L1 and L0"> {
  let constructor = "::fractile::createPlanCubeMatmuls()";
}
def CutLongCubeProducts : CubePass<"cube-cut-long-products",
    "As tile-cut-long-products, keeping loops that the cores share">;
def SplitStatements : CubePass<"cube-split-statements",
    "Separate the cube cores' work from the vector cores'">;
def LowerCubeMatmuls : CubePass<"cube-lower-matmuls",
    "Spread matmuls over the cube cores">;
def LowerVectorMoves : CubePass<"cube-lower-moves",
    "Spread moves over the vector cores"> {
  let constructor = "::fractile::createLowerVectorMoves()";
}
def DoubleBuffer : CubePass<"cube-double-buffer",
    "Give buffers two slots where they fit">;
def AssignAddresses : CubePass<"cube-assign-addresses",
    "Place buffers in their memories">;
def InsertFlags : CubePass<"cube-insert-flags",
    "Order the pipes with flags and barriers">;
def VerifyChip : CubePass<"cube-verify-chip",
    "Refuse the buffers and paths that the chip lacks">;
def EncodeInstructions : CubePass<"cube-encode",
    "Turn cube ops into the emulator's instructions">;

#endif // FRACTILE_COMPILER_CUBE_PASSES_TD
