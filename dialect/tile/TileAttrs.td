//===- TileAttrs.td - Layouts, tilings and plans -----------*- tablegen -*-===//

#ifndef FRACTILE_DIALECT_TILE_TILEATTRS_TD
#define FRACTILE_DIALECT_TILE_TILEATTRS_TD

include "dialect/tile/TileDialect.td"
include "mlir/IR/EnumAttr.td"

class Tile_Attr<string name, string attrMnemonic>
    : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
}

class Tile_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = Tile_Dialect.cppNamespace;
}

class DefaultValuedEnumParameter<EnumInfo info, string value>
    : EnumParameter<info> {
  let defaultValue = value;
}

def Tile_Sizes : ArrayRefParameter<"int64_t"> {
  let parser = "::fractile::tile::parseSizes($_parser)";
  let printer = "$_printer << '[' << $_self << ']'";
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
    `order`, slowest first, and each block is row-major. `format` is the
    `ft.Format` that a returned tile is labelled with.

    ```mlir
    #tile.storage<order = [1, 0], blocks = [1, 1]>                // column-major
    #tile.storage<order = [1, 0], blocks = [16, 16], format = 29>  // NZ
    ```
  }];
  let parameters = (ins Tile_Sizes:$order, Tile_Sizes:$blocks,
                        DefaultValuedParameter<"int64_t", "2">:$format);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static StorageAttr getRowMajor(::mlir::MLIRContext *context, int64_t rank);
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

def Tile_CubePlanAttr : Tile_Attr<"CubePlan", "cube_plan"> {
  let summary = "Every choice made for one matmul on the cube";
  let description = [{
    The tiles as in `cube_tiles`, the number of cores that share K, and whether
    each operand goes from GM straight to L0.
  }];
  let parameters = (ins Tile_Sizes:$m, Tile_Sizes:$k, Tile_Sizes:$n,
                        "int64_t":$splits, "bool":$lhs_bypass, "bool":$rhs_bypass,
                        "bool":$double_buffer);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Tile_Scheme : Tile_Enum<"Scheme", "the axis that vectors run along", [
  I32EnumAttrCase<"Outer", 0, "outer">,
  I32EnumAttrCase<"Dot", 1, "dot">
]>;

def Tile_Packing : Tile_Enum<"Packing", "how a micro-kernel gets an operand", [
  I32EnumAttrCase<"InPlace", 0, "in_place">,
  I32EnumAttrCase<"PerBlock", 1, "per_block">,
  I32EnumAttrCase<"Ahead", 2, "ahead">
]>;

def Tile_Sharing : Tile_Enum<"Sharing", "the axes along which threads may cut", [
  I32EnumAttrCase<"Any", 0, "any">,
  I32EnumAttrCase<"Rows", 1, "rows">,
  I32EnumAttrCase<"Columns", 2, "columns">,
  I32EnumAttrCase<"None", 3, "none">
]>;

def Tile_CpuPlanAttr : Tile_Attr<"CpuPlan", "cpu_plan"> {
  let summary = "Every choice made for one matmul on the CPU";
  let description = [{
    - `scheme`: vectors run along N (`outer`) or along K (`dot`).
    - `rows`, `columns`: the register tile first, then the smaller tiles that
      cover what it leaves. A last column entry of 0 is one vector under a
      run-time mask.
    - `mc`, `kc`, `nc`: the cache blocks.
    - `lhs`, `rhs`: the operand is read `in_place`, packed `per_block`, or was
      packed whole `ahead` of a loop.
    - `prefetch`: whether micro-kernels fetch what comes next as they go.
    - `threads`: they may cut the result along `any` axis, by `rows`, by
      `columns`, or along `none`.

    ```mlir
    #tile.cpu_plan<scheme = outer, rows = [6, 4], columns = [64], mc = 48,
                   kc = 256, nc = 512, lhs = in_place, rhs = per_block,
                   prefetch = true>
    ```
  }];
  let parameters = (ins EnumParameter<Tile_Scheme>:$scheme, Tile_Sizes:$rows,
                        Tile_Sizes:$columns, "int64_t":$mc, "int64_t":$kc,
                        "int64_t":$nc, EnumParameter<Tile_Packing>:$lhs,
                        EnumParameter<Tile_Packing>:$rhs,
                        "bool":$prefetch,
                        DefaultValuedEnumParameter<Tile_Sharing, "Sharing::Any">:$threads);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getMr() const { return getRows().front(); }
    int64_t getNr() const { return getColumns().front(); }
  }];
}

// Numbered as the cube runtime's enum is.
defvar Tile_FunctionNames = [
  "Add", "Sub", "Mul", "FloorDiv", "Mod", "Pow", "Min", "Max", "Neg", "Abs",
  "Div", "Exp", "Log", "Sqrt", "Sin", "Cos", "Tanh", "Erf", "Round", "Floor",
  "Ceil", "Trunc", "And", "Or", "Xor", "Shl", "Shr", "Eq", "Ne", "Lt", "Le",
  "Select", "Convert", "Bitcast"
];
def Tile_Function : Tile_Enum<"Function", "an elementwise function",
    !foreach(i, !range(Tile_FunctionNames), I32EnumAttrCase<
        Tile_FunctionNames[i], i, !tolower(Tile_FunctionNames[i])>)>;

def Tile_Fault : Tile_Enum<"Fault", "what a failed check reports", [
  I32EnumAttrCase<"Index", 0, "index">,
  I32EnumAttrCase<"Shape", 1, "shape">
]>;

#endif // FRACTILE_DIALECT_TILE_TILEATTRS_TD
