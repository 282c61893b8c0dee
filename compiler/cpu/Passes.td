//===- Passes.td - The CPU's passes ------------------------*- tablegen -*-===//

#ifndef FRACTILE_COMPILER_CPU_PASSES_TD
#define FRACTILE_COMPILER_CPU_PASSES_TD

include "compiler/transforms/PassBase.td"

class CpuPass<string flag, string what>
    : FractilePass<flag, what, ["::fractile::cpu::CpuDialect"] # VectorDialects>;

def SpareSubnormals : CpuPass<"cpu-spare-subnormals",
    "Mark each exp whose subnormal results are not needed">;
def RoundSharedHalves : CpuPass<"cpu-round-shared-halves",
    "Round the half floats that several users depend on">;
def FuseRows : CpuPass<"cpu-fuse-rows",
    "Run a chain of statements on a few rows at a time"> {
  let constructor = "::fractile::createFuseRows()";
}
def FuseProducts : CpuPass<"cpu-fuse-products",
    "Run products and their neighbours on a block at a time">;

def ShareSums : CpuPass<"cpu-share-sums",
    "Cut a loop that only adds up into chunks for the threads">;

def ExplainTemporaries : CpuPass<"cpu-explain-temporaries",
    "Say which tiles are stored, and why">;

def BoundBuffers : CpuPass<"cpu-bound-buffers",
    "Give small buffers of run-time size a static one">;
def VersionMatmuls : CpuPass<"cpu-version-matmuls",
    "Give each class of a run-time size a matmul of its own"> {
  let constructor = "::fractile::createVersionMatmuls()";
}
def PlanMatmuls : CpuPass<"cpu-plan-matmuls",
    "Choose register tiles, cache blocks and packing"> {
  let constructor = "::fractile::createPlanMatmuls()";
}
def HoistPacks : CpuPass<"cpu-hoist-packs",
    "Pack an operand once, ahead of the loops that reuse it">;
def Distribute : CpuPass<"cpu-distribute",
    "Offer large independent work to the threads"> {
  let constructor = "::fractile::createDistribute()";
}
def TileMatmuls : CpuPass<"cpu-tile-matmuls",
    "Cut matmuls into cache blocks">;
def PackOperands : CpuPass<"cpu-pack-operands",
    "Copy each block into the layout that the micro-kernel reads">;
def LowerMmas : CpuPass<"cpu-lower-mmas",
    "Generate vector micro-kernels">;
def LowerReductions : CpuPass<"cpu-lower-reductions",
    "Generate vector loops for reductions">;
def LowerScans : CpuPass<"cpu-lower-scans",
    "Generate vector loops for running sums and products">;

def LowerSorts : CpuPass<"cpu-lower-sorts",
    "Generate sorting networks">;

def LengthenReductions : CpuPass<"cpu-lengthen-reductions",
    "Join the short rows that a reduction reads">;
def LengthenRows : CpuPass<"cpu-lengthen-rows",
    "Give the moves that have short rows a longer axis for their vectors">;

def LowerMoves : CpuPass<"cpu-lower-moves",
    "Generate vector loops for moves"> {
  let constructor = "::fractile::createLowerMoves()";
}

#endif // FRACTILE_COMPILER_CPU_PASSES_TD
