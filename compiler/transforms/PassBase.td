//===- PassBase.td - What all our passes have in common ----*- tablegen -*-===//

#ifndef FRACTILE_COMPILER_TRANSFORMS_PASSBASE_TD
#define FRACTILE_COMPILER_TRANSFORMS_PASSBASE_TD

include "mlir/Pass/PassBase.td"

// Each pass is defined in the file of its name, whose first comment says what it
// needs and guarantees.
class FractilePass<string flag, string what, list<string> dialects = []>
    : Pass<flag, "::mlir::ModuleOp"> {
  let summary = what;
  let dependentDialects =
      ["::fractile::tile::TileDialect", "::mlir::scf::SCFDialect"] # dialects;
}

defvar VectorDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::vector::VectorDialect"];

#endif // FRACTILE_COMPILER_TRANSFORMS_PASSBASE_TD
