//===- TileAttrs.td - Layouts, tilings and enums -----------*- tablegen -*-===//

#ifndef FRACTILE_DIALECT_TILE_TILEATTRS_TD
#define FRACTILE_DIALECT_TILE_TILEATTRS_TD

include "dialect/tile/TileDialect.td"
include "mlir/IR/EnumAttr.td"
include "tables/Tile_FunctionNames.td"

class Tile_Attr<string name, string attrMnemonic>
    : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
}

class Tile_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = Tile_Dialect.cppNamespace;
}

def Tile_LayoutAttr : Tile_Attr<"Layout", "layout"> {
  let summary = "Where the elements of a buffer lie";
  let description = [{
    One entry for each axis, counted in elements. A plain entry is a stride, or
    `?` for one given at run time. `(outer, block x inner)` places index `i` at
    `i / block * outer + i % block * inner`, and pads the axis to whole blocks.

    ```mlir
    #tile.layout<?, 1>                          // rows of any pitch
    #tile.layout<(256, 16 x 16), (1280, 16 x 1)>  // 69 x 99 in NZ
    ```
  }];
  let parameters = (ins ArrayRefParameter<"AxisLayout">:$axes);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Tile_StorageAttr : Tile_Attr<"Storage", "storage"> {
  let summary = "A dense layout, whatever the sizes";
  let description = [{
    Each axis is cut into `blocks`. The blocks are stored with their axes in
    `order`, slowest first, and each block is row-major, or column-major if `turned`.
    `format` is the `ft.Format` that a returned tile is labelled with.

    ```mlir
    #tile.storage<order = [1, 0], blocks = [1, 1]>                // column-major
    #tile.storage<order = [1, 0], blocks = [16, 16], format = 29>  // NZ
    ```
  }];
  let parameters = (ins Tile_Sizes:$order, Tile_Sizes:$blocks,
                        DefaultValuedParameter<"int64_t", "2">:$format,
                        DefaultValuedParameter<"bool", "false">:$turned);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static StorageAttr getRowMajor(::mlir::MLIRContext *context, int64_t rank);
    /// The same format, with other axes.
    StorageAttr with(::llvm::ArrayRef<int64_t> order, ::llvm::ArrayRef<int64_t> blocks) const {
      return get(getContext(), order, blocks, getFormat(), getTurned());
    }
    /// The layout that this gives a tile of `shape`.
    LayoutAttr getLayout(::llvm::ArrayRef<int64_t> shape) const;
  }];
}

def Tile_CubeTilesAttr : Tile_Attr<"CubeTiles", "cube_tiles"> {
  let summary = "The tiling that `set_cube_tile_shapes` asked for";
  let description = [{
    Each of `m`, `k` and `n` is `[L0 size, L1 size]` in elements.
    `double_buffer = false` keeps every buffer to one slot.

    ```mlir
    #tile.cube_tiles<m = [128, 128], k = [64, 256], n = [256, 256], split_k = false>
    ```
  }];
  let parameters = (ins Tile_Sizes:$m, Tile_Sizes:$k, Tile_Sizes:$n,
                        "bool":$split_k,
                        DefaultValuedParameter<"bool", "true">:$double_buffer);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Tile_Function : Tile_Enum<"Function", "an elementwise function",
    !foreach(i, !range(Tile_FunctionNames), I32EnumAttrCase<
        Tile_FunctionNames[i], i, !tolower(Tile_FunctionNames[i])>)>;

def Tile_Fault : Tile_Enum<"Fault", "what a failed check reports", [
  I32EnumAttrCase<"Index", 0, "index">,
  I32EnumAttrCase<"Shape", 1, "shape">
]>;

#endif // FRACTILE_DIALECT_TILE_TILEATTRS_TD
