//===- Passes.td - The cube's passes -----------------------*- tablegen -*-===//

#ifndef FRACTILE_COMPILER_CUBE_PASSES_TD
#define FRACTILE_COMPILER_CUBE_PASSES_TD

include "compiler/transforms/PassBase.td"

class CubePass<string flag, string what>
    : FractilePass<flag, what, ["::fractile::cube::CubeDialect", "::mlir::LLVM::LLVMDialect"]>;

class ChoosingCubePass<string flag, string what> : CubePass<flag, what> {
  let constructor = "::fractile::create" # NAME # "()";
}

def InsertCubeChecks : CubePass<"cube-insert-checks",
    "Check the windows and slots of hand-written phases">;
def BindPlaces : CubePass<"cube-bind-places",
    "Give each placed tile a buffer">;
def RefuseForeign : CubePass<"cube-refuse-foreign",
    "Refuse float64, scans and sorts">;
def FinishProducts : CubePass<"cube-finish-products",
    "Give a product the maps that lead to the next one">;
def AddInPlace : CubePass<"cube-add-in-place",
    "Let the cube cores add a product to a tile">;
def ClaimRanges : CubePass<"cube-claim-ranges",
    "Find at run time that a loop steered by data is parallel">;
def ChainImages : CubePass<"cube-chain-images",
    "Fuse convolutions through L1, and lay out their tiles">;
def FormTasks : ChoosingCubePass<"cube-form-tasks",
    "Choose the statements that run together, and their blocks">;
def PlaceImages : CubePass<"cube-place-images",
    "Make an unfolded operand the left one, and store those out of reach">;
def PlanCubeMatmuls : ChoosingCubePass<"cube-plan-matmuls",
    "Choose or check the tiles in L1 and L0">;
def CutLongCubeProducts : CubePass<"cube-cut-long-products",
    "As tile-cut-long-products, keeping loops that the cores share">;
def SplitStatements : CubePass<"cube-split-statements",
    "Separate the cube cores' work from the vector cores'">;
def KeepSums : CubePass<"cube-keep-sums",
    "Keep sums in L0C from one matmul to the next">;
def KeepOperands : CubePass<"cube-keep-operands",
    "Load an operand into L1 once for all its uses">;
def AssignCores : ChoosingCubePass<"cube-assign-cores",
    "Give each statement of a task its cores, and its lag">;
def BlockRows : CubePass<"cube-block-rows",
    "Run a vector core's chain a few rows at a time">;
def ChooseHomes : CubePass<"cube-choose-homes",
    "Choose where each of a task's own tiles lives">;
def LowerCubeMatmuls : CubePass<"cube-lower-matmuls",
    "Make cube programs of matmuls">;
def LowerVectorMoves : ChoosingCubePass<"cube-lower-moves",
    "Make vector programs of moves">;
def OpenPhases : CubePass<"cube-open-phases",
    "Put each task and its loops into a phase">;
def Schedule : CubePass<"cube-schedule",
    "Give a phase its slots, addresses and flags">;
def DealTasks : CubePass<"cube-deal-tasks",
    "Deal a phase's tasks to its cores, and skew them">;
def VerifyChip : CubePass<"cube-verify-chip",
    "Refuse the buffers and paths that the chip lacks">;
def EncodeInstructions : CubePass<"cube-encode",
    "Turn cube ops into the emulator's instructions">;

#endif // FRACTILE_COMPILER_CUBE_PASSES_TD
