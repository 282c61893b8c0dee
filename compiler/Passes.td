//===- Passes.td - Every pass ------------------------------*- tablegen -*-===//
//
// Each pass is defined in the file of its name, whose first comment says what
// it needs and guarantees. Their order is in driver/Pipelines.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_PASSES_TD
#define FRACTILE_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

class FractilePass<string flag, string what> : Pass<flag, "::mlir::ModuleOp"> {
  let summary = what;
  let dependentDialects = [
    "::fractile::cube::CubeDialect", "::fractile::tile::TileDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

// transforms/: for every target.

def SetTarget : FractilePass<"tile-set-target",
    "Name the target that later passes plan for"> {
  let options = [Option<"target", "target", "std::string", [{"cpu"}],
                        "As in `ft.target`">];
}
def VerifyKernel : FractilePass<"tile-verify-kernel",
    "Refuse what is valid IR but not a kernel">;
def WidenProducts : FractilePass<"tile-widen-products",
    "Give 64 bits to the long integer products that are only converted">;
def ForwardLoads : FractilePass<"tile-forward-loads",
    "Compute on scalars the values that become indices">;
def InsertChecks : FractilePass<"tile-insert-checks",
    "Check at run time the bounds and sizes that cannot be proved">;
def HoistChecks : FractilePass<"tile-hoist-checks",
    "Run the checks before anything is written">;
def BindResults : FractilePass<"tile-bind-results",
    "Move returned tiles into the caller's memory">;
def ZeroPadding : FractilePass<"tile-zero-padding",
    "Clear the padding of the blocked arguments that are written">;
def Simplify : FractilePass<"tile-simplify",
    "Fold, hoist and deduplicate">;
def ResolveReshapes : FractilePass<"tile-resolve-reshapes",
    "Give each reshape strides, or a copy to alias">;
def SplitReductions : FractilePass<"tile-split-reductions",
    "Reduce one axis at a time, and a long one in chunks">;
def Recompute : FractilePass<"tile-recompute",
    "Compute a map where it is used, if that is cheaper than storing it">;
def Fuse : FractilePass<"tile-fuse",
    "Attach each computed tile to the one move that evaluates it">;
def ProveParallel : FractilePass<"tile-prove-parallel",
    "Mark the loops whose iterations are independent">;
def MergeLoops : FractilePass<"tile-merge-loops",
    "Undo loops that only cut one move into pieces">;
def ForwardTemporaries : FractilePass<"tile-forward-temporaries",
    "Join two statements that pass a whole buffer along">;
def FoldBatches : FractilePass<"tile-fold-batches",
    "Make rows or columns of the batch axes that one operand lacks">;
def OrderDigits : FractilePass<"tile-order-digits",
    "Put the digits of unfolded axes in the order of memory">;
def PeelBorders : FractilePass<"tile-peel-borders",
    "Read the inside of a padded tile straight from its source">;
def ExpandUnfolds : FractilePass<"tile-expand-unfolds",
    "Cut the moves that go through unfolds into plain pieces">;
def PeelBatches : FractilePass<"tile-peel-batches",
    "Turn the batch axes of matmuls into loops">;
def CutLongProducts : FractilePass<"tile-cut-long-products",
    "Add up in 64 bits the integer products that could overflow 32">;

// cpu/

def SpareSubnormals : FractilePass<"cpu-spare-subnormals",
    "Mark each exp whose subnormal results are not needed">;
def RoundSharedHalves : FractilePass<"cpu-round-shared-halves",
    "Round the half floats that several users depend on">;
def FuseRows : FractilePass<"cpu-fuse-rows",
    "Run a chain of statements on a few rows at a time">;
def BoundBuffers : FractilePass<"cpu-bound-buffers",
    "Give small buffers of run-time size a static one">;
def VersionMatmuls : FractilePass<"cpu-version-matmuls",
    "Give each class of a run-time size a matmul of its own">;
def PlanMatmuls : FractilePass<"cpu-plan-matmuls",
    "Choose register tiles, cache blocks and packing">;
def HoistPacks : FractilePass<"cpu-hoist-packs",
    "Pack an operand once, ahead of the loops that reuse it">;
def Distribute : FractilePass<"cpu-distribute",
    "Offer large independent work to the threads">;
def TileMatmuls : FractilePass<"cpu-tile-matmuls",
    "Cut matmuls into cache blocks">;
def PackOperands : FractilePass<"cpu-pack-operands",
    "Copy each block into the layout that the micro-kernel reads">;
def LowerMmas : FractilePass<"cpu-lower-mmas",
    "Generate vector micro-kernels">;
def LowerReductions : FractilePass<"cpu-lower-reductions",
    "Generate vector loops for reductions">;
def LowerMoves : FractilePass<"cpu-lower-moves",
    "Generate vector loops for moves">;

// cube/

def PlaceImages : FractilePass<"cube-place-images",
    "Make an unfolded operand the left one, and store those out of reach">;
def PlanCubeMatmuls : FractilePass<"cube-plan-matmuls",
    "Choose or check the tiles in L1 and L0">;
def SplitStatements : FractilePass<"cube-split-statements",
    "Separate the cube cores' work from the vector cores'">;
def LowerCubeMatmuls : FractilePass<"cube-lower-matmuls",
    "Spread matmuls over the cube cores">;
def LowerVectorMoves : FractilePass<"cube-lower-moves",
    "Spread moves over the vector cores">;
def DoubleBuffer : FractilePass<"cube-double-buffer",
    "Give buffers two slots where they fit">;
def AssignAddresses : FractilePass<"cube-assign-addresses",
    "Place buffers in their memories">;
def InsertFlags : FractilePass<"cube-insert-flags",
    "Order the pipes with flags and barriers">;
def VerifyChip : FractilePass<"cube-verify-chip",
    "Refuse the buffers and paths that the chip lacks">;
def EncodeInstructions : FractilePass<"cube-encode",
    "Turn cube ops into the emulator's instructions">;

// codegen/: from loops over addresses to the LLVM dialect.

def LowerScalars : FractilePass<"lower-scalars",
    "Generate the code that reads and computes indices">;
def LowerToAbi : FractilePass<"lower-to-abi",
    "Turn arguments, buffers and checks into uses of the runtime's ABI">;
def OutlineTasks : FractilePass<"outline-tasks",
    "Turn parallel regions into functions that the runtime calls">;
def LowerLoops : FractilePass<"lower-loops",
    "Give loops the shape of machine code">;
def LowerToLLVM : FractilePass<"lower-to-llvm",
    "Convert all that is left to the LLVM dialect"> {
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect"];
}

#endif // FRACTILE_COMPILER_PASSES_TD
