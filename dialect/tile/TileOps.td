//===- TileOps.td - The ops of the tile dialect ------------*- tablegen -*-===//

#ifndef FRACTILE_DIALECT_TILE_TILEOPS_TD
#define FRACTILE_DIALECT_TILE_TILEOPS_TD

include "dialect/tile/TileAttrs.td"
include "dialect/tile/TileInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

defvar Tile_Body = SingleBlockImplicitTerminator<"YieldOp">;
class Tile_Computed<list<string> overrides = []>
    : DeclareOpInterfaceMethods<Tile_ComputedOpInterface, overrides>;
defvar Tile_Read = Arg<Tile_Tile, "", [MemRead]>;
defvar Tile_New = Res<Tile_Tile, "", [MemAlloc]>;
defvar Tile_VecTiles = OptionalAttr<
    ConfinedAttr<DenseI64ArrayAttr, [DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>>;

//===----------------------------------------------------------------------===//
// What kernels are written in
//===----------------------------------------------------------------------===//

def Tile_ViewOp : Tile_Op<"view", [
    Pure, AttrSizedOperandSegments, Tile_InKernelIf]> {
  let summary = "Aliases part of a tile";
  let description = [{
    `result[i] = source[offsets + map(i)]`, for `i` below `sizes`. Each result of
    the map is 0 or a multiple of one axis, so one op slices, steps, indexes,
    transposes and broadcasts. Without a map the axes keep their order.

    A view that reaches outside its source is a run-time error, unless it is
    empty along that axis. A `padded` view, which only the compiler makes, may
    reach into the padding of a blocked layout.

    ```mlir
    %rows = tile.view %a[%i, 0] [%n, 99] : <69x99xf16> -> <?x99xf16>
    %t = tile.view %a[0, 0] [99, 69] by (d0, d1) -> (d1, d0)
        : <69x99xf16> -> <99x69xf16>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, Variadic<Index>:$offsets,
                       Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_offsets,
                       DenseI64ArrayAttr:$static_sizes,
                       OptionalAttr<AffineMapAttr>:$map, UnitAttr:$padded);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    (`padded` $padded^)? $source ``
    custom<DynamicIndexList>($offsets, $static_offsets)
    custom<DynamicIndexList>($sizes, $static_sizes)
    (`by` custom<InlineMap>($map)^)?
    attr-dict `:` type($source) `->` type($result)
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$source,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$offsets,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$sizes,
                   "::mlir::AffineMap":$map, "bool":$padded)>
  ];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedOffsets();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedSizes();
    /// How the result's axes walk the given axis of the source.
    Walk getWalk(unsigned sourceAxis);
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Tile_ReshapeOp : Tile_Op<"reshape", [Pure, Tile_InKernel]> {
  let summary = "Gives the same elements, in row-major order, another shape";
  let description = [{
    The result cannot be written. As in NumPy, it aliases the source if the
    strides allow, and is otherwise a copy. `sizes` holds the `?` sizes. The
    compiler sets `along`, the axis of the source that each axis steps along, and
    `repeats`, the elements for which it stays at each step or, if negative, the
    steps after which it starts again.

    ```mlir
    %heads = tile.reshape %x [%n] : <?x768xf32> -> <?x12x64xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, Variadic<Index>:$sizes,
                       OptionalAttr<DenseI64ArrayAttr>:$along,
                       OptionalAttr<DenseI64ArrayAttr>:$repeats);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source (` ` `[` $sizes^ `]`)? attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_UnfoldOp : Tile_Op<"unfold", [
    Pure, AttrSizedOperandSegments, Tile_InKernelIf]> {
  let summary = "Aliases a tile through indices of several digits";
  let description = [{
    An index on axis `i` of the result is a number of `groups[i]` digits, slowest
    first. Each digit runs below its entry in `digits`, and moves by `steps` on
    the source's axis `along`, from `offsets`. An element outside the source is 0.

    The result cannot be written. `sizes` holds the `?` sizes, and a size that is
    not the product of its digits is an error. These are the 3 x 3 windows of an
    image padded by 1, with the digits (channel, y, x) and (row, column):

    ```mlir
    %windows = tile.unfold %image[0, -1, -1] digits [8, 3, 3, 5, 7]
        {groups = array<i64: 3, 2>, along = array<i64: 0, 1, 2, 1, 2>,
         steps = array<i64: 1, 1, 1, 1, 1>} : <8x5x7xf16> -> <72x35xf16>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, Variadic<Index>:$offsets,
                       Variadic<Index>:$counts, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_offsets,
                       DenseI64ArrayAttr:$static_counts, DenseI64ArrayAttr:$groups,
                       DenseI64ArrayAttr:$along, DenseI64ArrayAttr:$steps);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `` custom<DynamicIndexList>($offsets, $static_offsets)
    `digits` custom<DynamicIndexList>($counts, $static_counts)
    (`sizes` `[` $sizes^ `]`)? attr-dict `:` type($source) `->` type($result)
  }];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedOffsets();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedCounts();
  }];
  let hasVerifier = 1;
}

def Tile_LoopOp : Tile_Op<"loop", [
    Tile_Body, RecursiveMemoryEffects, Tile_InKernel, Tile_Loop,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Runs its body for each index from 0 up to a count";
  let description = [{
    The meaning is sequential; a count below 1 runs nothing. Other starts and
    steps are arithmetic on the index. `parallel` records the compiler's proof
    that iterations are independent, and is ignored in a kernel's text.
    `stages` is what `ft.loop` asked for.

    ```mlir
    tile.loop "rows" %i in %count {
      ...
    }
    ```
  }];
  let arguments = (ins Index:$count, OptionalAttr<StrAttr>:$label,
                       OptionalAttr<StrAttr>:$index_name, UnitAttr:$parallel,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$stages);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::mlir::Value":$count)>];
  let extraClassDeclaration = [{
    ::mlir::Value getIndex() { return getBody()->getArgument(0); }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_MatmulOp : Tile_Op<"matmul", [Tile_Computed<>, Tile_InKernelIf]> {
  let summary = "Multiplies matrices";
  let description = [{
    `result[..., m, n] = sum over k of lhs[..., m, k] * rhs[..., k, n]`. The
    operands are all `f64`, or floats of 16 or 32 bits, whose sum is kept in `f32` and rounded once,
    or 8-bit integers of either sign, whose sum is an exact `i32` or `i64`. A sum
    that does not fit `i32` is an error, unless the result is only ever converted.
    Leading axes are equal on both sides: broadcasts and transposes are views.
    Sizes that differ at run time are an error. The compiler adds the `plan`.

    ```mlir
    %c = tile.matmul %a, %b : <69x99xf16>, <99x129xf16> -> <69x129xf32>
    ```
  }];
  let arguments = (ins Tile_Read:$lhs, Tile_Read:$rhs,
                       OptionalAttr<Tile_CubeTilesAttr>:$cube_tiles,
                       OptionalAttr<Tile_PlanAttrInterface>:$plan);
  let results = (outs Tile_New:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_MoveOp : Tile_Op<"move", [Tile_InKernelIf]> {
  let summary = "Copies a tile into another";
  let description = [{
    `dest[i] = source[i]`, as if all of the source were read first. It converts
    within floats (to nearest even) or within integers (wrapping). Sizes that
    differ at run time are an error. `vec_tiles`, here and on `map` and `reduce`,
    is what `set_vec_tile_shapes` asked for. The compiler may add `upcoming`
    tiles of the same shape, to be fetched into the cache but not read.

    ```mlir
    tile.move %c to %out : <69x129xf32> to <69x129xf16>
    ```
  }];
  let arguments = (ins Tile_Read:$source, Arg<Tile_Tile, "", [MemWrite]>:$dest,
                       Variadic<Tile_Tile>:$upcoming, Tile_VecTiles:$vec_tiles);
  let assemblyFormat = [{
    $source `to` $dest attr-dict `:` type($source) `to` type($dest)
    (`prefetch` $upcoming^ `:` type($upcoming))?
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_MapOp : Tile_Op<"map", [
    SingleBlock, AttrSizedOperandSegments, Tile_Computed<["isElementwise"]>,
    Tile_InKernelIf]> {
  let summary = "Computes each element from the same element of its inputs";
  let description = [{
    `result[i] = body(inputs[i]...)`. The body works on signless scalars, with
    `apply` and `arith`'s `constant`, `extf` and `truncf`. `sizes` holds the result's `?` sizes.

    ```mlir
    %ones = tile.map() [%n] -> <?x8xf32> {
      %one = arith.constant 1.0 : f32
      tile.yield %one : f32
    }
    ```
  }];
  let arguments = (ins Arg<Variadic<Tile_Tile>, "", [MemRead]>:$inputs,
                       Variadic<Index>:$sizes, Tile_VecTiles:$vec_tiles);
  let results = (outs Tile_New:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` ($inputs^ `:` type($inputs))? `)` (` ` `[` $sizes^ `]`)? `->` type($result)
    attr-dict-with-keyword custom<Body>($region)
  }];
  let hasRegionVerifier = 1;
}

def Tile_ApplyOp : Tile_Op<"apply", [Pure, Tile_InKernel]> {
  let summary = "A function of scalars, defined for all of them as in NumPy";
  let description = [{
    `runtime/abi/Functions.def` lists the functions and the types that each takes.

    | Functions | Notes |
    |---|---|
    | `add sub mul neg abs` | Integers wrap. |
    | `floordiv mod` | The remainder has the divisor's sign. An integer divided by 0 gives 0. |
    | `pow` | A negative power of an integer is 0, unless the base is 1 or -1. |
    | `min max` | A NaN wins. |
    | `round` | Ties go to even. |
    | `shl shr` | A count outside the width shifts every bit out. |
    | `eq ne lt le` | They give `i1`. |
    | `select` | It takes an `i1` first. |
    | `convert` | Floats round to nearest even. To an integer they truncate and saturate, and NaN gives 0. Integers wrap. To `i1`, all but 0 is true. |
    | `bitcast` | The widths are equal. |

    `unsigned` is about the integer operands, or else the integer result. A half
    float may keep `f32` precision until it is converted to a half type, bitcast or
    stored, unless it goes into a tile with several users. An `exp` that `flushes`
    may give 0 below -86.98.

    ```mlir
    %less = tile.apply unsigned lt %a, %b : (i8, i8) -> i1
    ```
  }];
  let arguments = (ins Tile_Function:$function, UnitAttr:$is_unsigned,
                       Variadic<AnyTypeOf<[AnyFloat, AnySignlessInteger]>>:$inputs,
                       UnitAttr:$flushes);
  let results = (outs AnyTypeOf<[AnyFloat, AnySignlessInteger]>:$result);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? $function $inputs attr-dict
    `:` functional-type($inputs, $result)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [
    Tile_Computed<["takesEpilogue"]>, Tile_InKernel]> {
  let summary = "Adds or multiplies along some axes, or takes the least or greatest";
  let description = [{
    The function is `add`, `mul`, `min` or `max`, taken in any order, and the result has
    size 1 on those axes. Floats are `f32` or `f64`. `min` or `max` of nothing is an error.

    ```mlir
    %sums = tile.reduce add %x along [1] : <?x99xf32> -> <?x1xf32>
    ```
  }];
  let arguments = (ins Tile_Function:$function, Tile_Read:$source,
                       DenseI64ArrayAttr:$axes, Tile_VecTiles:$vec_tiles);
  let results = (outs Tile_New:$result);
  let assemblyFormat = [{
    $function $source `along` $axes attr-dict `:` type($source) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// The element that changes no result, as a signless scalar.
    ::mlir::TypedAttr getNeutralElement();
    /// Whether an empty axis is an error.
    bool needsElements() {
      return getFunction() == Function::Min || getFunction() == Function::Max;
    }
  }];
  let hasVerifier = 1;
}

def Tile_ScanOp : Tile_Op<"scan", [
    Tile_Computed<["takesEpilogue", "keepsItsShape"]>, Tile_InKernel]> {
  let summary = "The running sums or products along an axis";
  let description = [{
    Element `i` is the `add` or `mul` of the source's elements up to `i`, taken in
    any order. Floats are `f32` or `f64`. The cube has no such op.

    ```mlir
    %sums = tile.scan add %x along 1 : <?x99xf32> -> <?x99xf32>
    ```
  }];
  let arguments = (ins Tile_Function:$function, Tile_Read:$source, I64Attr:$axis);
  let results = (outs Tile_New:$result);
  let assemblyFormat = [{
    $function $source `along` $axis attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_SortOp : Tile_Op<"sort", [
    Tile_Computed<["takesEpilogue", "keepsItsShape"]>, Tile_InKernel]> {
  let summary = "Puts integers in rising order along the last axis";
  let description = [{
    The keys are `i32` or `i64`. A position is sorted along with its key by
    packing both into one. The cube has no such op.

    ```mlir
    %sorted = tile.sort %keys : <?x99xi64> -> <?x99xi64>
    ```
  }];
  let arguments = (ins Tile_Read:$source);
  let results = (outs Tile_New:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_DataOp : Tile_Op<"data", [Pure, Tile_InKernel]> {
  let summary = "A constant tile, which cannot be written";
  let description = [{
    The string has the bytes of its elements in hexadecimal, row-major and little-endian.

    ```mlir
    %weights = tile.data "0100ff00" : <2xi16>
    ```
  }];
  let arguments = (ins StrAttr:$digits);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$digits attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_IotaOp : Tile_Op<"iota", [Pure, Tile_InKernel]> {
  let summary = "The integers, as a tile without bounds";
  let description = [{
    Element `i` is `i`, even if that is negative. It takes no memory, and can be
    read only through a view. So one op gives both `arange` and an index's value.

    ```mlir
    %integers = tile.iota : <?xi64>
    %from_i = tile.view %integers[%i] [64] : <?xi64> -> <64xi64>
    ```
  }];
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

// Not pure, since the analyses need it to outlive its last use.
def Tile_DimOp : Tile_Op<"dim", [Tile_InKernel]> {
  let summary = "A `?` size of an argument, which is below 2^40";
  let arguments = (ins Tile_Tile:$buffer, I64Attr:$axis);
  let results = (outs Index:$result);
  let assemblyFormat = "$buffer `,` $axis attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [Tile_InKernel]> {
  let summary = "Reads a tile without axes, as a signless scalar";
  let arguments = (ins Tile_Read:$source);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_IndexOp : Tile_Op<"index", [Pure, Tile_InKernel]> {
  let summary = "An `i64` as an index, saturating at 2^40 either way";
  let description = [{
    ```mlir
    %number = tile.load %offset : <i64> -> i64
    %start = tile.index %number
    ```
  }];
  let arguments = (ins I64:$number);
  let results = (outs Index:$result);
  let assemblyFormat = "$number attr-dict";
}

def Tile_AllocOp : Tile_Op<"alloc", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>, Tile_InKernelIf]> {
  let summary = "Gives a local tile with undefined contents";
  let description = [{
    `sizes` holds the `?` sizes. It is row-major, unless it has a `storage`. A
    layout with gaps, `result`, which hands the buffer to the caller, and `place`,
    which comes from a `tile.place`, are the compiler's to set.

    ```mlir
    %sum = tile.alloc [%n] : <?x64xf32>
    ```
  }];
  let arguments = (ins Variadic<Index>:$sizes,
                       OptionalAttr<Tile_LayoutAttr>:$layout,
                       OptionalAttr<I64Attr>:$result_number,
                       OptionalAttr<Tile_StorageAttr>:$storage,
                       OptionalAttr<StrAttr>:$place);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    (` ` `[` $sizes^ `]`)? (`result` $result_number^)? attr-dict `:` type($result)
    (`in` qualified($layout)^)?
  }];
  let hasVerifier = 1;
}

def Tile_PlaceOp : Tile_Op<"place", [Tile_InKernel]> {
  let summary = "Says through which buffer a tile passes to its users";
  let description = [{
    As `ft.place`. It changes no value, and targets without such buffers drop it.

    ```mlir
    tile.place %scores in "UB" : <128x128xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$tile, StrAttr:$buffer);
  let assemblyFormat = "$tile `in` $buffer attr-dict `:` type($tile)";
}

def Tile_CheckOp : Tile_Op<"check", [Tile_InKernel]> {
  let summary = "Stops the kernel with an error unless a condition holds";
  let description = [{
    `{0}` and `{1}` in the message stand for the values.

    ```mlir
    tile.check index %ok, "the slice bound {0} is negative"(%start)
    ```
  }];
  let arguments = (ins Tile_Fault:$fault, I1:$condition, StrAttr:$message,
                       Variadic<Index>:$values);
  let assemblyFormat = [{
    $fault $condition `,` $message (`(` $values^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator, Tile_InKernel]> {
  let summary = "Ends a body";
  let description = [{ In a `map` it gives the element; elsewhere it is implied. }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let builders = [OpBuilder<(ins), [{}]>];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// What the compiler adds
//===----------------------------------------------------------------------===//

def Tile_StatementOp : Tile_Op<"statement", [
    SingleBlock, NoTerminator, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "A move, with the tiles that are computed for it alone";
  let description = [{
    The unit of fusion: it becomes one loop nest, and none of the tiles inside is
    ever stored. The body is computed ops (such as `map`, `matmul` and `reduce`) and then one
    `move`, which needs them all. Views and indices stay outside.

    At most one op is not elementwise. The maps before it give its operands, and
    those after it are its epilogue; only a `matmul` has one. A statement that `adds`
    has the sums of a matmul, and adds them to its destination instead of replacing it.

    ```mlir
    tile.statement {
      %c = tile.matmul %a, %b : <69x99xf16>, <99x129xf16> -> <69x129xf32>
      tile.move %c to %out : <69x129xf32> to <69x129xf32>
    }
    ```
  }];
  let arguments = (ins UnitAttr:$adds);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`adds` $adds^)? attr-dict-with-keyword custom<Body>($region)";
  let extraClassDeclaration = [{
    MoveOp getMove() { return ::llvm::cast<MoveOp>(getBody()->back()); }
    ::mlir::TypedValue<TileType> getSource() { return getMove().getSource(); }
    ::mlir::TypedValue<TileType> getDest() { return getMove().getDest(); }

    /// The op that is not elementwise, if there is one.
    ComputedOpInterface getCore();
    bool isElementwise() { return !getCore(); }
    /// The same, if it is of this kind.
    MatmulOp getMatmul();
    ReduceOp getReduction();
  }];
  let hasRegionVerifier = 1;
}

def Tile_PickOp : Tile_Op<"pick", [Pure, HasParent<"MapOp">]> {
  let summary = "One element of a table, in the body of a map";
  let description = [{
    An input of a map that has more axes than the result is a *table*. For each
    element, the body gets the tile of those last axes, and picks from it by `i64`
    indices that are known to be in range. So a gather fuses as any map does.

    ```mlir
    %y = tile.map(%table, %ids : !tile.tile<8x64x1000xf32>, !tile.tile<8x64xi64>) -> <8x64xf32> {
    ^bb0(%column: !tile.tile<1000xf32>, %id: i64):
      %x = tile.pick %column[%id] : <1000xf32> -> f32
      tile.yield %x : f32
    }
    ```
  }];
  let arguments = (ins Tile_Tile:$table, Variadic<I64>:$indices);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$table `[` $indices `]` attr-dict `:` type($table) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_AddressOp : Tile_Op<"address", [Pure]> {
  let summary = "The address of the first element of an argument or `alloc`";
  let arguments = (ins Tile_Tile:$buffer);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
}

def Tile_StrideOp : Tile_Op<"stride", [Pure]> {
  let summary = "A `?` stride of an argument or `alloc`, in bytes";
  let arguments = (ins Tile_Tile:$buffer, I64Attr:$axis);
  let results = (outs Index:$result);
  let assemblyFormat = "$buffer `,` $axis attr-dict `:` type($buffer)";
}

def Tile_BailOp : Tile_Op<"bail"> {
  let summary = "Returns a status from the function, unless it is 0";
  let arguments = (ins I32:$status);
  let assemblyFormat = "$status attr-dict";
}

#endif // FRACTILE_DIALECT_TILE_TILEOPS_TD
