//===- TileInterfaces.td - What the shared passes ask of an op ------------===//

#ifndef FRACTILE_DIALECT_TILE_TILEINTERFACES_TD
#define FRACTILE_DIALECT_TILE_TILEINTERFACES_TD

include "mlir/IR/OpBase.td"

class Tile_OpInterface<string name> : OpInterface<name> {
  let cppNamespace = "::fractile::tile";
}

def Tile_KernelOpInterface : Tile_OpInterface<"KernelOpInterface"> {
  let description = [{ An op that may be written in a kernel's text. }];
  let methods = [
    InterfaceMethod<"Refuses the forms of it that only the compiler may make.",
      "::llvm::LogicalResult", "verifyInKernel", (ins), "",
      "return ::llvm::success();">
  ];
}

def Tile_ComputedOpInterface : Tile_OpInterface<"ComputedOpInterface"> {
  let description = [{
    An op that computes a new tile from its leading operands, which are tiles,
    and writes nothing. Fusion puts it in a `tile.statement`. Its axis map is all
    that the shared passes need to size it, slice it and copy it.
  }];
  let methods = [
    InterfaceMethod<[{
        For each axis of an input, the axis of the result that it runs along, or
        `kContracted` if each element of the result needs all of it.
      }], "::fractile::tile::Axes", "getAxisMap", (ins "unsigned":$input)>,
    InterfaceMethod<"Whether each element needs only the same one of each input.",
      "bool", "isElementwise", (ins), "", "return false;">,
    InterfaceMethod<[{
        Whether maps and a conversion may come between it and the move of its
        statement.
      }], "bool", "takesEpilogue", (ins), "", "return true;">,
    InterfaceMethod<[{
      Whether the result has the sizes of its one input, also where it contracts.
    }], "bool", "keepsItsShape", (ins), "", "return false;">
  ];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getInputTiles();
    /// The first input that runs along an axis of the result, and its own axis.
    /// If none does, the result cannot be cut there.
    std::optional<std::pair<::mlir::Value, unsigned>> findInputAlong(unsigned axis);
  }];
}

def Tile_LoopOpInterface : Tile_OpInterface<"LoopOpInterface"> {
  let description = [{
    An op that runs its one block for some values of that block's arguments,
    which are indices.
  }];
  let methods = [
    InterfaceMethod<"The values that an argument may take.",
      "::fractile::tile::IndexLimits", "getLimits", (ins "unsigned":$argument)>,
    InterfaceMethod<[{
        Whether the body is a program for a device's own cores, which the shared
        passes must not rearrange.
      }], "bool", "runsOnDevice", (ins), "", "return false;">
  ];
}

def Tile_PlanAttrInterface : AttrInterface<"PlanAttrInterface"> {
  let cppNamespace = "::fractile::tile";
  let description = [{ What a target has chosen for one matmul. }];
}

defvar Tile_InKernel = Tile_KernelOpInterface;
defvar Tile_InKernelIf =
    DeclareOpInterfaceMethods<Tile_KernelOpInterface, ["verifyInKernel"]>;
defvar Tile_Loop = DeclareOpInterfaceMethods<Tile_LoopOpInterface>;

#endif // FRACTILE_DIALECT_TILE_TILEINTERFACES_TD
