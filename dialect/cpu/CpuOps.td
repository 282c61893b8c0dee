//===- CpuOps.td - The cpu dialect -------------------------*- tablegen -*-===//

#ifndef FRACTILE_DIALECT_CPU_CPUOPS_TD
#define FRACTILE_DIALECT_CPU_CPUOPS_TD

include "dialect/tile/TileDialect.td"
include "dialect/tile/TileInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cpu_Dialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::fractile::cpu";
  let summary = "Threads and micro-kernels";
  let description = [{
    What the compiler adds to a `tile` kernel on its way to a CPU. None of it is
    stored, or may appear in a kernel's text.
  }];
  let dependentDialects = ["::fractile::tile::TileDialect"];
  let useDefaultAttributePrinterParser = 1;
}

class Cpu_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = Cpu_Dialect.cppNamespace;
}

class DefaultValuedEnumParameter<EnumInfo info, string value>
    : EnumParameter<info> {
  let defaultValue = value;
}

def Cpu_Scheme : Cpu_Enum<"Scheme", "the axis that vectors run along", [
  I32EnumAttrCase<"Outer", 0, "outer">,
  I32EnumAttrCase<"Dot", 1, "dot">,
  I32EnumAttrCase<"Scaled", 2, "scaled">
]>;

def Cpu_Packing : Cpu_Enum<"Packing", "how a micro-kernel gets an operand", [
  I32EnumAttrCase<"InPlace", 0, "in_place">,
  I32EnumAttrCase<"PerBlock", 1, "per_block">,
  I32EnumAttrCase<"Ahead", 2, "ahead">
]>;

def Cpu_Sharing : Cpu_Enum<"Sharing", "the axes along which threads may cut", [
  I32EnumAttrCase<"Any", 0, "any">,
  I32EnumAttrCase<"Rows", 1, "rows">,
  I32EnumAttrCase<"Columns", 2, "columns">,
  I32EnumAttrCase<"None", 3, "none">
]>;

def Cpu_PlanAttr : AttrDef<Cpu_Dialect, "Plan", [Tile_PlanAttrInterface]> {
  let mnemonic = "plan";
  let summary = "The tiles, blocks and packs of one matmul";
  let description = [{
    - `scheme`: vectors run along N (`outer`) or along K (`dot`). `scaled` is as
      `outer`, for a right operand of packed codes: it sums each group along K by
      itself, and then scales that sum.
    - `rows`, `columns`: the register tile first, then the smaller tiles that
      cover what it leaves. A last column entry of 0 is one vector under a
      run-time mask.
    - `mc`, `kc`, `nc`: the cache blocks.
    - `lhs`, `rhs`: the operand is read `in_place`, packed `per_block`, or was
      packed whole `ahead` of a loop.
    - `prefetch`: whether micro-kernels fetch what comes next as they go.
    - `threads`: they may cut the result along `any` axis, by `rows`, by
      `columns`, or along `none`.
    - `instruction`: a row of the table of multiply instructions.
    - `unit`: the elements along K that are taken together, as a group that is
      scaled or as a run of an image that is read in place.

    ```mlir
    #cpu.plan<scheme = outer, rows = [6, 4], columns = [64], mc = 48,
              kc = 256, nc = 512, lhs = in_place, rhs = per_block,
              prefetch = true>
    ```
  }];
  let parameters = (ins EnumParameter<Cpu_Scheme>:$scheme, Tile_Sizes:$rows,
                        Tile_Sizes:$columns, "int64_t":$mc, "int64_t":$kc,
                        "int64_t":$nc, EnumParameter<Cpu_Packing>:$lhs,
                        EnumParameter<Cpu_Packing>:$rhs,
                        "bool":$prefetch,
                        DefaultValuedEnumParameter<Cpu_Sharing, "Sharing::Any">:$threads,
                        StringRefParameter<"", "\"fma\"">:$instruction,
                        DefaultValuedParameter<"int64_t", "1">:$unit);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getMr() const { return getRows().front(); }
    int64_t getNr() const { return getColumns().front(); }
  }];
}

def Cpu_ParallelOp : Op<Cpu_Dialect, "parallel", [
    SingleBlockImplicitTerminator<"::fractile::tile::YieldOp">,
    RecursiveMemoryEffects, Tile_Loop]> {
  let summary = "Shares a grid of work among threads";
  let description = [{
    The body runs once for each rectangle of some partition of the grid, and
    gets the rectangle's first row, end row, first column and end column. `cost`
    estimates the cycles for one cell, and those a rectangle pays again for each
    of its rows and each of its columns.

    ```mlir
    cpu.parallel %rows x %columns cost [3000, 0, 900] {
    ^bb0(%top: index, %bottom: index, %left: index, %right: index):
      ...
    }
    ```
  }];
  let arguments = (ins Index:$rows, Index:$columns,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<3>]>:$cost);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::Value":$rows, "::mlir::Value":$columns,
                   "::llvm::ArrayRef<int64_t>":$cost)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Value getBegin(unsigned axis) { return getBody()->getArgument(2 * axis); }
    ::mlir::Value getEnd(unsigned axis) { return getBody()->getArgument(2 * axis + 1); }
  }];
  let assemblyFormat = [{
    $rows `x` $columns `cost` $cost attr-dict-with-keyword
    custom<ParallelBody>($region)
  }];
  let hasVerifier = 1;
}

def Cpu_MmaOp : Op<Cpu_Dialect, "tile.mma", [AttrSizedOperandSegments]> {
  let summary = "Multiplies one cache block into an accumulator, a register tile at a time";
  let description = [{
    `acc = lhs * rhs`, added to what `acc` holds if `accumulate` is true.
    Meanwhile the `upcoming` tiles are fetched into the cache. They are not read,
    and may lie out of bounds. An operand may be a tree of `tile.map`s, which is
    evaluated in registers, and the left one may be an unfold with no padding.
    The one row of `offsets` is subtracted from each row of the product.

    ```mlir
    cpu.tile.mma %a, %b into %acc if %later {plan = #plan}
        : <?x256xf32>, <256x?xf32> into <?x?xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_Tile, "", [MemRead]>:$lhs,
                       Arg<Tile_Tile, "", [MemRead]>:$rhs,
                       Arg<Tile_Tile, "", [MemRead, MemWrite]>:$acc,
                       I1:$accumulate,
                       Arg<Optional<Tile_Tile>, "", [MemRead]>:$offsets,
                       Variadic<Tile_Tile>:$upcoming,
                       Cpu_PlanAttr:$plan);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $acc `if` $accumulate attr-dict
    `:` type($lhs) `,` type($rhs) `into` type($acc)
    (`less` $offsets^ `:` type($offsets))?
    (`prefetch` $upcoming^ `:` type($upcoming))?
  }];
  let hasVerifier = 1;
}

#endif // FRACTILE_DIALECT_CPU_CPUOPS_TD
