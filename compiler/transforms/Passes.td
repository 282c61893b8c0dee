//===- Passes.td - The passes that know no target ----------*- tablegen -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_PASSES_TD
#define FRACTILE_COMPILER_TRANSFORMS_PASSES_TD

include "compiler/transforms/PassBase.td"

def SetTarget : FractilePass<"tile-set-target",
    "Name the target that later passes plan for"> {
  let options = [Option<"target", "target", "std::string", [{"cpu"}],
                        "As in `ft.target`">];
}
def Normalise : FractilePass<"tile-normalise",
    "Put a kernel's text in the form that the analyses take">;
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
defvar Explains = Option<"explains", "explains", "bool", "true",
                         "Whether what it finds is how the target will run">;
def Fuse : FractilePass<"tile-fuse",
    "Put each move in a statement, with the tiles computed for it"> {
  let options = [Explains];
}
def ProveParallel : FractilePass<"tile-prove-parallel",
    "Mark the loops whose iterations are independent"> {
  let options = [Explains, Option<"mayStop", "may-stop", "bool", "false",
      "Whether a parallel loop can stop at a run-time check">];
}
def MergeLoops : FractilePass<"tile-merge-loops",
    "Undo loops that only cut one statement into pieces">;
def ForwardTemporaries : FractilePass<"tile-forward-temporaries",
    "Join two statements that pass a whole buffer along"> {
  let options = [Explains];
}
def ExpandPowers : FractilePass<"tile-expand-powers",
    "Turn small constant powers into multiplications">;

def NarrowPositions : FractilePass<"tile-narrow-positions",
    "Find the first of some positions in 32 bits">;

def RaiseGathers : FractilePass<"tile-raise-gathers",
    "Turn the loops of a gather into a map that fuses">;

def SplitConcatenations : FractilePass<"tile-split-concatenations",
    "Cut the reader of a concatenation into its parts">;

def FollowGrain : FractilePass<"tile-follow-grain",
    "Store a temporary in the order of its source"> {
  let options = [Option<"operands", "operands", "bool", "false",
                        "Whether a matmul reads any order as fast">];
}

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

#endif // FRACTILE_COMPILER_TRANSFORMS_PASSES_TD
