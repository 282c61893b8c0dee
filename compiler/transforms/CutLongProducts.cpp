//===- CutLongProducts.cpp - Adds up long products in 64 bits -------------===//
//
// Needs planned statements. Guarantees that each integer matmul gives `i32`,
// and cannot overflow it. A longer K is taken in chunks, and a 32-bit result is
// checked before the epilogue reads it. A run-time K gets both forms. Each
// keeps the plan, so a tiling does not depend on any of this.
//
//   out = f(a @ b)   ->   scf.if %k <= 33025 { out = f(a @ b) }
//                         scf.if %k > 33025 {
//                           for each chunk: totals += a[:, chunk] @ b[chunk]
//                           tile.check <the totals fit>
//                           out = f(totals)
//                         }
//
//===----------------------------------------------------------------------===//

#include "compiler/transforms/CutLongProducts.h"

#include "compiler/builders/StatementBuilder.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_CUTLONGPRODUCTS
#include "compiler/transforms/Passes.h.inc"

static void keep(Access &, const Axes &) {}

namespace {

class LongProduct : StatementBuilder {
public:
  explicit LongProduct(StatementOp statement)
      : StatementBuilder(statement), statement(statement),
        matmul(statement.getMatmul()), sizes(sizesOf(statement.getDest())) {
    setLoc(matmul.getLoc());
  }

  /// For a K at which 32 bits are enough.
  void narrow() {
    Type type = matmul.getType().getElementType();
    if (type == getI32Type())
      return;
    Value product = matmul;
    product.setType(matmul.getType().clone(getI32Type()));
    setInsertionPointAfter(matmul);
    for (OpOperand *use :
         llvm::to_vector(llvm::make_pointer_range(product.getUses())))
      if (auto map = dyn_cast<MapOp>(use->getOwner()); map && onlyConverts(map))
        map.getBody()->getArgument(0).setType(getI32Type());
      else if (map)
        use->set(converted(product, type));
  }

  void cutIntoChunks() {
    Value totals = addUpChunks();
    if (matmul.getType().getElementType() == getI32Type()) {
      requireFit(totals);
      totals = converted(totals, getI32Type());
    }
    // The user's vector tiles may be too large for 64-bit elements.
    Value dest = statement.getDest();
    assign(rebuild(statement.getSource(), {.edit = keep, .product = totals}),
           dest);
    statement.erase();
  }

private:
  Value apply(Function function, Type type, ValueRange operands) {
    return ApplyOp::create(*this, type, function, /*is_unsigned=*/false,
                           operands);
  }

  Value convert(Value scalar, Type type) {
    return apply(Function::Convert, type, scalar);
  }

  Value converted(Value tile, Type type) {
    return map(tile, sizes, type,
               [&](ValueRange x) { return convert(x[0], type); });
  }

  Value addUpChunks() {
    Value totals = alloc(sizes, getI64Type());
    AllocOp sums = alloc(sizes, getI32Type());
    fillWithZero(Access::of(totals));
    // A power of two keeps each chunk aligned to blocks and vectors.
    auto step =
        static_cast<int64_t>(llvm::bit_floor<uint64_t>(safeDepthOf(matmul)));
    forEachBlock(
        sizesOf(matmul.getLhs())[1], step,
        [&](const LinearForm &start, const LinearForm &depth) {
          Value chunk = rebuild(
              matmul.getResult(), {[&](Access &access, const Axes &axes) {
                for (auto [own, axis] : llvm::enumerate(axes))
                  if (axis == kContracted &&
                      std::cmp_less(own, matmul.getType().getRank()))
                    access.slice(own, start, depth);
              }});
          chunk.setType(typeOf(chunk).clone(getI32Type()));
          assign(chunk, sums);
          assign(map({totals, sums}, sizes, getI64Type(),
                     [&](ValueRange x) {
                       return apply(Function::Add, getI64Type(),
                                    {x[0], convert(x[1], getI64Type())});
                     }),
                 totals);
        });
    return totals;
  }

  Value sumAlong(Value tile, int64_t axis) {
    SmallVector<int64_t> shape(typeOf(tile).getShape());
    shape[axis] = 1;
    return ReduceOp::create(*this, TileType::get(shape, getI64Type()),
                            Function::Add, tile, ArrayRef(axis), nullptr);
  }

  void requireFit(Value totals) {
    Value count = alloc({1, 1}, getI64Type());
    Access element = Access::of(count);
    element.select(0, 0);
    element.select(0, 0);
    // Zero is read back, so that a run which is only timed, and so stores
    // nothing, passes.
    fillWithZero(Access::of(count));
    Value zero = LoadOp::create(*this, getI64Type(), view(element));
    Value misfits = map(totals, sizes, getI64Type(), [&](ValueRange x) {
      Value wrapped = convert(convert(x[0], getI32Type()), getI64Type());
      return convert(apply(Function::Ne, getI1Type(), {x[0], wrapped}),
                     getI64Type());
    });
    assign(sumAlong(copyOf(sumAlong(misfits, 1)), 0), count);
    Value found = LoadOp::create(*this, getI64Type(), view(element));
    CheckOp::create(*this, Fault::Index,
                    apply(Function::Eq, getI1Type(), {found, zero}),
                    "a sum of this product does not fit int32; ask for int64 "
                    "or a float with out_dtype",
                    ValueRange());
  }

  StatementOp statement;
  MatmulOp matmul;
  Forms sizes;
};

} // namespace

void cutLongProduct(StatementOp statement, Operation *outer,
                    function_ref<void(StatementOp)> prepare) {
  MatmulOp matmul = statement.getMatmul();
  if (!matmul || !sumTypeOf(matmul).isInteger())
    return;
  if (!mayOverflow(matmul)) {
    LongProduct(statement).narrow();
    return;
  }
  LinearForm depth = sizesOf(matmul.getLhs())[1];
  StatementBuilder builder(outer);
  auto copy = [&] {
    return collect<StatementOp>(builder.clone(*outer)).front();
  };
  int64_t safe = safeDepthOf(matmul);
  builder.when(builder.atMost(depth, safe),
               [&] { LongProduct(copy()).narrow(); });
  builder.when(builder.atMost(safe + 1, depth), [&] {
    StatementOp longer = copy();
    prepare(longer);
    LongProduct(longer).cutIntoChunks();
  });
  outer->erase();
}

namespace {
struct CutLongProducts : impl::CutLongProductsBase<CutLongProducts> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      cutLongProduct(statement, statement, [](StatementOp) {});
  }
};
} // namespace

} // namespace fractile
