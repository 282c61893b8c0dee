//===- TileDialect.td - The tile dialect and its type ------*- tablegen -*-===//

#ifndef FRACTILE_DIALECT_TILE_TILEDIALECT_TD
#define FRACTILE_DIALECT_TILE_TILEDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::fractile::tile";
  let summary = "Views, loops, matmuls and moves, with NumPy's meaning";
  let description = [{
    A kernel is one `func.func` over tiles. Its arguments are the caller's
    memory, `view`, `reshape` and `unfold` alias a tile, every other op that gives a
    tile gives a new one, and only `move` writes. Indices are `arith` ops on `index`.

    | Attribute | On | Meaning |
    |---|---|---|
    | `tile.name` | argument | Its name in messages. |
    | `tile.layout` | argument | Where its elements lie; row-major if absent. |
    | `tile.scalar` | argument | It has no axes, and the caller passes a number. |
    | `tile.tuple` | function | A single result is returned as a tuple. |
    | `tile.target` | module | The target that passes plan for. |
    | `tile.tiling` | module | The fields of an `ft.Tiling`, which planning obeys. |

    `statement`, `pick`, `address`, `stride` and `bail` belong to the compiler's later
    stages, and are never stored. The other ops may appear in a kernel, as may
    `scf.if` without results, and the `cube` dialect on its targets.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kNameAttr = "tile.name";
    static constexpr ::llvm::StringLiteral kLayoutAttr = "tile.layout";
    static constexpr ::llvm::StringLiteral kScalarAttr = "tile.scalar";
    static constexpr ::llvm::StringLiteral kTupleAttr = "tile.tuple";
    static constexpr ::llvm::StringLiteral kTargetAttr = "tile.target";
    static constexpr ::llvm::StringLiteral kTilingAttr = "tile.tiling";

  private:
    void registerAttributesAndTypes();

  public:
  }];
}

def Tile_Sizes : ArrayRefParameter<"int64_t"> {
  let parser = "::fractile::parseSizes($_parser)";
  let printer = "$_printer << '[' << $_self << ']'";
}

def Tile_Tile : TypeDef<Tile_Dialect, "Tile", [ShapedTypeInterface]> {
  let mnemonic = "tile";
  let summary = "An array of up to 16 axes";
  let description = [{
    Elements are `f64`, `f32`, `f16`, `bf16`, `f8E4M3FN`, `f8E5M2`, `i1`, `i8`, `ui8`, `i16`, `ui16`, `i32`, `ui32`,
    `i64` or `ui64`. A size written `?` is an SSA value held by the op that
    defines the tile, or an argument's `dim`. Ops leave the `!tile.tile` prefix out.

    ```mlir
    !tile.tile<?x128xf16>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<int64_t>":$shape,
                                        "::mlir::Type":$elementType), [{
      return $_get(elementType.getContext(), shape, elementType);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static bool isValidElementType(::mlir::Type type);
    bool hasRank() const { return true; }
    ::mlir::ShapedType cloneWith(std::optional<::llvm::ArrayRef<int64_t>> shape,
                                 ::mlir::Type elementType) const {
      return get(shape.value_or(getShape()), elementType);
    }
    /// The bytes that one element takes in memory.
    int64_t getElementBytes() const {
      return (getElementType().getIntOrFloatBitWidth() + 7) / 8;
    }
  }];
}

#endif // FRACTILE_DIALECT_TILE_TILEDIALECT_TD
