//===- CubeOps.td - The cube dialect -----------------------*- tablegen -*-===//

#ifndef FRACTILE_DIALECT_CUBE_CUBEOPS_TD
#define FRACTILE_DIALECT_CUBE_CUBEOPS_TD

include "dialect/tile/TileDialect.td"
include "dialect/tile/TileInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tables/Cube_PipeNames.td"
include "tables/Cube_SpaceNames.td"
include "tables/Cube_UnitNames.td"

def Cube_Dialect : Dialect {
  let name = "cube";
  let cppNamespace = "::fractile::cube";
  let summary = "Programs for the cores of an Ascend-style chip";
  let description = [{
    A kernel for the cube is a `tile` kernel whose moves have become phases.
    GM is the kernel's tiles, seen through `tile.view`; indices and loops are
    the same too. Each op runs on one pipe. Pipes run concurrently, and only
    flags and barriers order them.
  }];
  let dependentDialects = ["::fractile::tile::TileDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Cube_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases),
        I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = Cube_Dialect.cppNamespace;
}
def Cube_Space : Cube_Enum<"Space", "a memory", Cube_SpaceNames>;
def Cube_Pipe : Cube_Enum<"Pipe", "a pipe", Cube_PipeNames>;
def Cube_Unit : Cube_Enum<"Unit", "a kind of core, or a block of them", Cube_UnitNames>;

// The tile dialect's enum, whose definition would be generated again if included.
def Cube_Function : Attr<CPred<"::llvm::isa<::fractile::tile::FunctionAttr>($_self)">,
                         "an elementwise function"> {
  let storageType = "::fractile::tile::FunctionAttr";
  let returnType = "::fractile::tile::Function";
  let constBuilderCall = storageType # "::get($_builder.getContext(), $0)";
}

def Cube_OptionalSizes : OptionalArrayRefParameter<"int64_t"> {
  let parser = Tile_Sizes.parser;
  let printer = Tile_Sizes.printer;
}

def Cube_PlanAttr : AttrDef<Cube_Dialect, "Plan", [Tile_PlanAttrInterface]> {
  let mnemonic = "plan";
  let summary = "The tiles and paths of one matmul";
  let description = [{
    The tiles as in `#tile.cube_tiles`, the number of cores that share K, and whether
    each operand goes from GM straight to L0. For an unfolded left operand, `image` is
    what L1 holds at a time: images, rows and columns of pixels, and rows and columns of taps.
  }];
  let parameters = (ins Tile_Sizes:$m, Tile_Sizes:$k, Tile_Sizes:$n,
                        "int64_t":$splits, "bool":$lhs_bypass, "bool":$rhs_bypass,
                        "bool":$double_buffer, Cube_OptionalSizes:$image);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Cube_Buffer : TypeDef<Cube_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A matrix in one of a core's buffers";
  let description = [{
    The memory decides the layout, and the sizes are whole fractals. K0 is the
    number of elements in 32 bytes.

    | Memory | Sizes are multiples of | Storage order, slowest first |
    |---|---|---|
    | `l1` | 16 x 16; 32 x 32 for 8 bits | column / K0, row, column % K0 |
    | `l0a` | 16 x K0 | row / 16, column / K0, row % 16, column % K0 |
    | `l0b` | K0 x 16 | row / K0, column, row % K0 |
    | `l0c` | 16 x 16 | column / 16, row, column % 16 |
    | `ub` | 1 x K0 | row, column |
    | `bt` (bias table), `fb` (fixpipe buffer) | 1 x K0, of `f32`, or `i32` in `bt` | row, column |

    ```mlir
    !cube.buffer<128x64xf16, l0a>
    ```
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "::mlir::Type":$elementType,
                        EnumParameter<Cube_Space>:$space);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getElementBytes() const {
      return (getElementType().getIntOrFloatBitWidth() + 7) / 8;
    }
    int64_t getBytes() const { return getRows() * getColumns() * getElementBytes(); }
    /// What its address is a multiple of.
    int64_t getAlignment() const;
    std::array<::fractile::tile::AxisLayout, 2> getLayout() const;
  }];
}

def Cube_Matrix : Type<CPred<"::fractile::cube::isMatrix($_self)">,
                       "a buffer, or a tile of two axes in GM">;

class Cube_Op<string mnemonic, list<Trait> traits = []>
    : Op<Cube_Dialect, mnemonic, traits>;

class Cube_CoreOp<string mnemonic, list<Trait> traits = []>
    : Cube_Op<mnemonic, traits # [Tile_InKernel, PredOpTrait<"it is in a cube.phase",
        CPred<"::fractile::cube::isInPhase(&$_op)">>]> {
  let hasVerifier = 1;
}

def Cube_PhaseOp : Cube_Op<"phase", [
    SingleBlock, NoTerminator, Tile_InKernelIf,
    DeclareOpInterfaceMethods<Tile_LoopOpInterface, ["runsOnDevice"]>]> {
  let summary = "Runs a program on each core of one kind, then waits for all";
  let description = [{
    The body gets the number of its core. Cores share only GM, and nothing
    orders them within a phase. A `block` is a cube core with two vector cores:
    all three run the body, and each does the work in its own `cube.on`s. `unscheduled` marks a body whose slots,
    addresses and flags the compiler has yet to add; with `one_slot` it must not
    double-buffer.

    ```mlir
    cube.phase cube on %c24 {
    ^bb0(%core: index):
      ...
    }
    ```
  }];
  let arguments = (ins Cube_Unit:$unit, Index:$cores, UnitAttr:$unscheduled,
                       UnitAttr:$one_slot);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $unit `on` $cores (`unscheduled` $unscheduled^)? (`one_slot` $one_slot^)?
    attr-dict-with-keyword custom<Body>($region)
  }];
  let hasVerifier = 1;
}

def Cube_OnOp : Cube_CoreOp<"on", [
    SingleBlock, NoTerminator, RecursiveMemoryEffects, Tile_Loop]> {
  let summary = "The part of a block's program for one kind of core";
  let description = [{
    The body runs on the first `cores` of that kind in the block, and gets their
    number there. Each vector core has a UB of its own, so a buffer in UB stands
    for one on each. `lag` is the compiler's: how many iterations behind the rest
    this is to run.

    ```mlir
    cube.on vector of %c2 {
    ^bb0(%half: index):
      ...
    }
    ```
  }];
  let arguments = (ins Cube_Unit:$unit, Index:$cores,
      DefaultValuedAttr<ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<7>]>, "0">:$lag);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $unit `of` $cores (`lag` $lag^)? attr-dict-with-keyword custom<Body>($region)
  }];
  let extraClassDeclaration = [{
    ::mlir::Value getHalf() { return getBody()->getArgument(0); }
  }];
}

def Cube_TaskOp : Cube_Op<"task", [
    SingleBlock, NoTerminator, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "One item of a phase's work, which only the compiler makes";
  let description = [{
    The parallel loops and the conditions around it, as far as they do nothing
    else, become one phase, whose cores share out its runs. `stages` is how many
    may be in flight in a block. It reads and writes the `ordered` tiles in an
    order that matters.
  }];
  let arguments = (ins Variadic<AnyType>:$ordered,
                       Cube_Unit:$unit,
                       DefaultValuedAttr<I64Attr, "2">:$stages, UnitAttr:$one_slot);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $unit (`ordered` $ordered^ `:` type($ordered))? attr-dict-with-keyword custom<Body>($region)
  }];
}

def Cube_KeepOp : Cube_Op<"keep"> {
  let summary = "Says that a local tile lives on the chip; only the compiler makes it";
  let description = [{
    In UB, `strides` are those of the tile's axes there, in elements. Elsewhere
    they are [1, 0] if the buffer holds the tile's transpose.
  }];
  let arguments = (ins AnyType:$tile, Cube_Buffer:$buffer, DenseI64ArrayAttr:$strides);
  let assemblyFormat = "$tile `in` $buffer `by` $strides attr-dict `:` type($tile) `in` type($buffer)";
}

def Cube_AllocOp : Cube_CoreOp<"alloc"> {
  let summary = "Names a place in a core's buffer";
  let description = [{
    The place holds `slots` matrices one after another, and the result is the
    first. They lie `pitch` bytes apart, if that is given. Addresses are multiples
    of 512 bytes in L0, and of 32 elsewhere. In an unscheduled phase, `kept` marks
    a tile that stays while others stream through.

    ```mlir
    %a = cube.alloc at 0 slots 2 : <128x64xf16, l0a>
    ```
  }];
  let arguments = (ins OptionalAttr<I64Attr>:$address,
      DefaultValuedAttr<ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<8>]>, "1">:$slots,
      OptionalAttr<I64Attr>:$pitch, UnitAttr:$kept);
  let results = (outs Res<Cube_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`at` $address^)? (`slots` $slots^)? (`pitch` $pitch^)? (`kept` $kept^)? attr-dict `:` type($result)";
  let extraClassDeclaration = [{
    /// The bytes from one slot to the next, and from the first to its last one's end.
    int64_t getSlotBytes() { return getPitch().value_or(getType().getBytes()); }
    int64_t getBytes() { return (getSlots() - 1) * getSlotBytes() + getType().getBytes(); }
  }];
}

def Cube_SlotOp : Cube_CoreOp<"slot", [Pure, AllTypesMatch<["buffer", "result"]>]> {
  let summary = "One of the slots of an `alloc`";
  let arguments = (ins Cube_Buffer:$buffer, Index:$index);
  let results = (outs Cube_Buffer:$result);
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Cube_WindowOp : Cube_CoreOp<"window", [Pure, AllTypesMatch<["buffer", "result"]>]> {
  let summary = "A buffer in L1 or UB, from one of its elements on";
  let description = [{
    With `steps`, which `apply`, `reduce` and `iota` take, element `(i, j)` lies
    `i * steps[0] + j * steps[1]` elements after that one; a step of 0 broadcasts.
    A cube core's `fixpipe` names the vector core whose UB it writes with `on`.

    ```mlir
    %column = cube.window %largest[%c0, %row] by [1, 0] : <1x64xf32, ub>
    ```
  }];
  let arguments = (ins Cube_Buffer:$buffer, Index:$row, Index:$column,
      OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>>:$steps,
      OptionalAttr<ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<1>]>>:$half);
  let results = (outs Cube_Buffer:$result);
  let assemblyFormat = [{
    $buffer `[` $row `,` $column `]` (`by` $steps^)? (`on` $half^)? attr-dict `:` type($buffer)
  }];
}

def Cube_CopyOp : Cube_CoreOp<"copy"> {
  let summary = "Moves a matrix along one of the chip's paths";
  let description = [{
    `window` is the row, column, height and width that are read of a source on
    the chip. A source in GM is read whole, with any strides, and the rest of
    the destination's last fractals is set to zero. A load from L1 moves whole
    fractals, and may `transpose` them.

    | From | To | Pipe | Converts |
    |---|---|---|---|
    | GM | L1, L0A, L0B, UB | MTE2 | no |
    | GM | BT, FB | MTE2 | within floats or integers |
    | L1 | L0A, L0B | MTE1 | no |
    | UB | UB | V | within floats or integers |
    | UB | GM; L1 on the 950 and the 910 | MTE3 | no |
    | L0C; UB | UB; L0C, on the 910 | V | within floats or integers |
    | L1 | UB, on the 910 | MTE1 | no |

    With `add` it adds `f32` or `i32` from UB to GM, and such adds do not race with each other.

    ```mlir
    cube.copy %view to %l1 : !tile.tile<?x256xf16> to !cube.buffer<128x256xf16, l1>
    cube.copy %l1[%c0, %k, %m, %c64] to %l0a
        : !cube.buffer<128x256xf16, l1> to !cube.buffer<128x64xf16, l0a>
    ```
  }];
  let arguments = (ins Arg<Cube_Matrix, "", [MemRead]>:$source,
                       Arg<Cube_Matrix, "", [MemWrite]>:$dest,
                       Variadic<Index>:$window, UnitAttr:$transpose, UnitAttr:$add);
  let assemblyFormat = [{
    (`transpose` $transpose^)? (`add` $add^)? $source (`[` $window^ `]`)? `to` $dest attr-dict
    `:` type($source) `to` type($dest)
  }];
}

def Cube_UnfoldOp : Cube_CoreOp<"unfold"> {
  let summary = "Loads one tap of a convolution from L1 into L0A, on the pipe MTE1";
  let description = [{
    The source holds an image of `height` x `width`, with a row for each position
    and a column for each channel. Output pixels are numbered in rows of `across`,
    and pixel (i, j) reads the position (`top` + i * `steps[0]`, `left` + j * `steps[1]`),
    or zeros if that is outside the image. `window` is the first pixel, the first
    channel, and how many there are of each. They become the rows and columns of
    the destination, or with `transpose` its columns and rows. The rest of its
    last fractals is set to zero.

    ```mlir
    cube.unfold %image[%c0, %c0, %c35, %c16] of %c5 x %c7 from [%top, %left] by [1, 1]
        across %c7 to %l0a : <48x16xf16, l1> to <48x16xf16, l0a>
    ```
  }];
  let arguments = (ins Arg<Cube_Buffer, "", [MemRead]>:$source,
      Arg<Cube_Buffer, "", [MemWrite]>:$dest, Variadic<Index>:$window,
      Index:$height, Index:$width, Index:$top, Index:$left, Index:$across,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$steps, UnitAttr:$transpose);
  let assemblyFormat = [{
    (`transpose` $transpose^)? $source `[` $window `]` `of` $height `x` $width
    `from` `[` $top `,` $left `]` `by` $steps `across` $across `to` $dest attr-dict
    `:` type($source) `to` type($dest)
  }];
}

def Cube_FixpipeOp : Cube_CoreOp<"fixpipe", [AttrSizedOperandSegments]> {
  let summary = "Moves sums out of L0C, on the pipe FIX";
  let description = [{
    It multiplies them by `factor` and by each column's `scale` in FB, applies
    `relu`, and rounds to the destination's type. That is GM, L1, or UB on the 950.
    `i32` sums stay exact on their way to `i32`. To `i8` they are rounded to even, get
    each column's `offset` in FB, and saturate.
    With `add` it adds to the sums' own type in GM, and such adds do not race with each other.

    ```mlir
    cube.fixpipe add %sums[%c0, %c0, %m, %n] to %view
        : <128x256xf32, l0c> to !tile.tile<?x?xf32>
    ```
  }];
  let arguments = (ins Arg<Cube_Buffer, "", [MemRead]>:$source,
                       Arg<Cube_Matrix, "", [MemWrite]>:$dest,
                       Variadic<Index>:$window, UnitAttr:$add,
                       Arg<Optional<Cube_Buffer>, "", [MemRead]>:$scale,
                       Arg<Optional<Cube_Buffer>, "", [MemRead]>:$offset,
                       OptionalAttr<F32Attr>:$factor, UnitAttr:$relu);
  let assemblyFormat = [{
    (`add` $add^)? (`relu` $relu^)? $source `[` $window `]` `to` $dest attr-dict
    `:` type($source) `to` type($dest) (`scale` $scale^ `:` qualified(type($scale)))?
    (`offset` $offset^ `:` qualified(type($offset)))?
  }];
}

def Cube_MmadOp : Cube_CoreOp<"mmad"> {
  let summary = "Multiplies L0A by L0B into L0C, on the pipe M";
  let description = [{
    It sets the `m` x `n` sums at `row` and `column` of `acc`, or adds to them if
    `accumulate` is true. Sums that it sets start from each column's `bias` in BT.
    Floats of one type sum in `f32`, and 8-bit integers of either sign in `i32`.
    It reads whole fractals, so padding along K must hold
    zeros. It needs a barrier after an earlier `mmad` on the same sums only if
    they are fewer than 10 fractals.

    ```mlir
    cube.mmad %a, %b into %sums[%c0, %c0] sizes [%m, %k, %n] if %later
        : <128x64xf16, l0a>, <64x256xf16, l0b> into <128x256xf32, l0c>
    ```
  }];
  let arguments = (ins Arg<Cube_Buffer, "", [MemRead]>:$lhs,
                       Arg<Cube_Buffer, "", [MemRead]>:$rhs,
                       Arg<Cube_Buffer, "", [MemRead, MemWrite]>:$acc,
                       Index:$row, Index:$column, Index:$m, Index:$k, Index:$n,
                       I1:$accumulate,
                       Arg<Optional<Cube_Buffer>, "", [MemRead]>:$bias);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $acc `[` $row `,` $column `]`
    `sizes` `[` $m `,` $k `,` $n `]` `if` $accumulate attr-dict
    `:` type($lhs) `,` type($rhs) `into` type($acc) (`bias` $bias^ `:` qualified(type($bias)))?
  }];
}

def Cube_FillOp : Cube_CoreOp<"fill"> {
  let summary = "Sets part of a matrix to one value: in UB on the pipe V, in L0C on M";
  let arguments = (ins Arg<Cube_Buffer, "", [MemWrite]>:$dest, Index:$rows,
                       Index:$columns, TypedAttrInterface:$value);
  let assemblyFormat = [{
    $dest `[` $rows `,` $columns `]` attr-dict `:` type($dest) `with` $value
  }];
}

def Cube_IotaOp : Cube_CoreOp<"iota"> {
  let summary = "Numbers part of a matrix of `i64` in UB, on the pipe V";
  let description = [{
    Element `(i, j)` becomes `first + i * steps[0] + j * steps[1]`.

    ```mlir
    cube.iota %x[%rows, %columns] from %first by [0, 1] : <8x256xi64, ub>
    ```
  }];
  let arguments = (ins Arg<Cube_Buffer, "", [MemWrite]>:$dest, Index:$rows,
      Index:$columns, Index:$first,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$steps);
  let assemblyFormat = [{
    $dest `[` $rows `,` $columns `]` `from` $first `by` $steps attr-dict `:` type($dest)
  }];
}

def Cube_ApplyOp : Cube_CoreOp<"apply"> {
  let summary = "Applies a function to matrices in UB, on the pipe V";
  let description = [{
    The functions, and `unsigned`, are those of `tile.apply`. Each result is
    rounded to the destination's type. An input may be a constant scalar.

    ```mlir
    cube.apply exp %x into %y[%rows, %columns]
        : !cube.buffer<8x256xf32, ub> into <8x256xf32, ub>
    ```
  }];
  let arguments = (ins Cube_Function:$function, UnitAttr:$is_unsigned,
                       Arg<Variadic<AnyTypeOf<[Cube_Buffer, AnyFloat, AnySignlessInteger]>>,
                           "", [MemRead]>:$inputs,
                       Arg<Cube_Buffer, "", [MemWrite]>:$dest, Index:$rows,
                       Index:$columns);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? custom<Function>($function) $inputs
    `into` $dest `[` $rows `,` $columns `]` attr-dict
    `:` type($inputs) `into` type($dest)
  }];
}

def Cube_ReduceOp : Cube_CoreOp<"reduce"> {
  let summary = "Folds a matrix in UB into one row or column, on the pipe V";
  let description = [{
    The function is `add`, `min` or `max`, and takes in what `acc` holds already,
    unless it `sets`.

    ```mlir
    cube.reduce max %x[%rows, %columns] along 1 into %largest
        : <8x256xf32, ub> into <8x8xf32, ub>
    ```
  }];
  let arguments = (ins Cube_Function:$function, UnitAttr:$is_unsigned,
                       Arg<Cube_Buffer, "", [MemRead]>:$source,
                       Arg<Cube_Buffer, "", [MemRead, MemWrite]>:$acc,
                       Index:$rows, Index:$columns,
                       ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<1>]>:$axis,
                       UnitAttr:$sets);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? custom<Function>($function) $source
    `[` $rows `,` $columns `]` `along` $axis (`sets` $sets^)? `into` $acc attr-dict
    `:` type($source) `into` type($acc)
  }];
}

class Cube_FlagOp<string mnemonic> : Cube_CoreOp<mnemonic> {
  let arguments = (ins Cube_Pipe:$from, Cube_Pipe:$to,
      ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<7>]>:$id,
      Optional<Index>:$slot);
  let assemblyFormat = "$from `->` $to `,` $id (`+` $slot^)? attr-dict";
}

def Cube_SetFlagOp : Cube_FlagOp<"set_flag"> {
  let summary = "Sets a flag once all earlier work of the first pipe is complete";
  let description = [{
    There are 8 flags from each pipe to each other, or 4 on the 910. It is an error to set one
    that may still be set, or to leave one set at the end of the program.

    ```mlir
    cube.set_flag mte2 -> mte1, 0 + %slot
    ```
  }];
}

def Cube_WaitFlagOp : Cube_FlagOp<"wait_flag"> {
  let summary = "Holds the second pipe until a flag is set, and clears it";
}

def Cube_BarrierOp : Cube_CoreOp<"barrier"> {
  let summary = "Holds a pipe until its own earlier work is complete";
  let arguments = (ins Cube_Pipe:$pipe);
  let assemblyFormat = "$pipe attr-dict";
  let hasVerifier = 0;
}

defvar Cube_CrossId = ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<13>]>;

def Cube_SetCrossFlagOp : Cube_CoreOp<"set_cross_flag"> {
  let summary = "Signals the other kind of core in a block, once a pipe's earlier work is complete";
  let description = [{
    One set by the cube core releases one wait on each vector core, and its own
    wait needs a set from both. Each direction has 14 flags. A flag counts up to
    15; a further set is an error, as is one left at the end of the program.

    ```mlir
    cube.set_cross_flag fix, 0
    ```
  }];
  let arguments = (ins Cube_Pipe:$pipe, Cube_CrossId:$id);
  let assemblyFormat = "$pipe `,` $id attr-dict";
}

def Cube_WaitCrossFlagOp : Cube_CoreOp<"wait_cross_flag"> {
  let summary = "Holds all of a core's later instructions until a cross-core flag is set";
  let arguments = (ins Cube_CrossId:$id);
  let assemblyFormat = "$id attr-dict";
}

//===----------------------------------------------------------------------===//
// The scalar unit, which answers at once
//===----------------------------------------------------------------------===//

class Cube_ScalarOp<string mnemonic> : Cube_Op<mnemonic, [Tile_InKernel]>;
defvar Cube_Counter = ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<65535>]>;

def Cube_TurnOp : Cube_ScalarOp<"turn"> {
  let summary = "Gives a counter, and advances it modulo `count` if that is positive";
  let description = [{
    Each core has its own counters, which are 0 when a phase begins or ends.

    ```mlir
    %slot = cube.turn 0 of %c2
    ```
  }];
  let arguments = (ins Cube_Counter:$id, Index:$count);
  let results = (outs Index:$result);
  let assemblyFormat = "$id `of` $count attr-dict";
}

def Cube_MostOp : Cube_ScalarOp<"most"> {
  let summary = "Raises a counter to at least a value, and gives it";
  let arguments = (ins Cube_Counter:$id, Index:$value);
  let results = (outs I64:$result);
  let assemblyFormat = "$id `,` $value attr-dict";
}

def Cube_WeighOp : Cube_ScalarOp<"weigh"> {
  let summary = "Adds to the estimated cycles of the item that is enlisted next";
  let arguments = (ins Index:$cycles);
  let assemblyFormat = "$cycles attr-dict";
}

def Cube_EnlistOp : Cube_ScalarOp<"enlist"> {
  let summary = "Lists an item of work for the next phase";
  let description = [{
    An item has some steps, and up to 12 indices. When the phase begins, each item
    in turn goes to the core with the least work so far; in the last four rounds
    the heaviest go first.

    ```mlir
    cube.enlist [%head, %block] steps %c32
    ```
  }];
  let arguments = (ins Variadic<Index>:$indices, Index:$steps);
  let assemblyFormat = "` ` `[` $indices `]` `steps` $steps attr-dict";
  let hasVerifier = 1;
}

def Cube_ShareOp : Cube_ScalarOp<"share"> {
  let summary = "The steps of all the items that fall to this core";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Cube_FetchOp : Cube_ScalarOp<"fetch"> {
  let summary = "For one of those steps, its number within its item, and that item's indices";
  let arguments = (ins Index:$step);
  let results = (outs Variadic<I64>:$answers);
  let assemblyFormat = "$step attr-dict `:` type($answers)";
  let hasVerifier = 1;
}

def Cube_ClaimOp : Cube_ScalarOp<"claim"> {
  let summary = "Notes that an owner will use `count` indices of the axis `id`";
  let arguments = (ins Cube_Counter:$id, Index:$owner, Index:$first, Index:$count);
  let assemblyFormat = "$id `[` $first `,` $count `]` `for` $owner attr-dict";
}

def Cube_OverlapOp : Cube_ScalarOp<"overlap"> {
  let summary = "Gives 1 if two owners have claimed one index, or else 0, and forgets the claims";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Cube_IssueOp : Cube_Op<"issue"> {
  let summary = "An encoded instruction, which only the compiler makes";
  let arguments = (ins Variadic<AnyType>:$words);
  let results = (outs Variadic<AnyType>:$answers);
  let assemblyFormat = "$words attr-dict `:` type($words) (`->` type($answers)^)?";
}

#endif // FRACTILE_DIALECT_CUBE_CUBEOPS_TD
