//===- MatrixKernels.cpp - Micro-kernels on matrix registers --------------===//
//
// For AMX. Of its eight registers of 16 rows, four hold sums and two each
// operand. They are always full: the packs have room for that, and only the
// sums that are wanted leave the buffer that they are stored to.
//
//   tilezero %c
//   scf.for %k ... { tileloadd %a; tileloadd %b; tdpbssd %c, %a, %b }
//   tilestored %c
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cpu/matmul/RegisterTiles.h"
#include "compiler/vector/Prefetcher.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

namespace {
class MatrixKernels : public RegisterTiles {
public:
  using RegisterTiles::RegisterTiles;

  void generate() {
    if (isNative)
      configure();
    forEachBlock(acc.sizes[0], plan.getMr(),
                 [&](const LinearForm &top, const LinearForm &height) {
                   forEachBlock(
                       acc.sizes[1], plan.getNr(),
                       [&](const LinearForm &left, const LinearForm &width) {
                         multiplyTile({top, height}, {left, width});
                       });
                 });
    if (isNative)
      call("llvm.x86.tilerelease", {}, {});
  }

private:
  static constexpr int64_t kSide = 16;
  static constexpr int64_t kFirstLhs = 4, kFirstRhs = 6;

  void call(const std::string &intrinsic, ArrayRef<int64_t> registers,
            ValueRange others) {
    SmallVector<Value> operands =
        llvm::map_to_vector(registers, [&](int64_t number) {
          return constant(getI8IntegerAttr(static_cast<int8_t>(number)));
        });
    llvm::append_range(operands, others);
    LLVM::CallIntrinsicOp::create(*this, getStringAttr(intrinsic), operands);
  }

  /// Moves a register, whose rows are `step` rows of `access` apart.
  void transfer(const std::string &intrinsic, int64_t number,
                const Access &access, const Forms &index, int64_t step) {
    LinearForm pitch = byteOffset(access.root, *access.rootAxisOf(0), step);
    call(intrinsic, {number},
         {address(access, index),
          createOrFold<arith::IndexCastOp>(getI64Type(), value(pitch))});
  }

  /// The palette, then each register's bytes in a row, then its rows.
  void configure() {
    constexpr int32_t bytes = 0x00400040, heights = 0x10101010;
    Value place = address(scratch({16}, getI32Type()), {0});
    storeBits(constant(getI32VectorAttr({1, 0, 0, 0, bytes, bytes, bytes, bytes,
                                         0, 0, 0, 0, heights, heights, 0, 0})),
              place, Lanes::full(16));
    call("llvm.x86.ldtilecfg", {}, place);
  }

  /// Builds `body` with the number of registers that `size` needs.
  void withCount(const LinearForm &size, int64_t most,
                 function_ref<void(int64_t)> body) {
    if (most <= kSide)
      return body(1);
    when(atMost(kSide + 1, size), [&] { body(2); });
    when(atMost(size, kSide), [&] { body(1); });
  }

  void multiplyTile(const Span &down, const Span &across) {
    if (isNative)
      withCount(down.size, plan.getMr(), [&](int64_t height) {
        withCount(across.size, plan.getNr(), [&](int64_t width) {
          sumUp(down.offset, height, across.offset, width);
        });
      });
    SmallVector<int64_t> widths{plan.getNr()};
    if (!provablyAtMost(plan.getNr(), across.size))
      widths.append({isa.lanes, 0});
    cover(across.size, widths, isa.lanes,
          [&](const LinearForm &left, const LinearForm &width) {
            loop(down.size, [&](const LinearForm &row) {
              selectTile(down.offset + row, 1, across.offset + left, width,
                         isa.lanes);
              storeSums(isNative ? loadRow(row, across.offset) : imitateRow());
            });
          });
  }

  void sumUp(const LinearForm &top, int64_t height, const LinearForm &left,
             int64_t width) {
    auto forEachPair = [&](function_ref<void(int64_t, int64_t)> visit) {
      for (int64_t i = 0; i < height; ++i)
        for (int64_t j = 0; j < width; ++j)
          visit(i, j);
    };
    auto sign = [](Type type) { return type.isUnsignedInteger() ? 'u' : 's'; };
    std::string product = llvm::formatv(
        /*Validate=*/false, form.instruction->intrinsic.str().c_str(),
        sign(form.lhs), sign(form.rhs));
    forEachPair([&](int64_t i, int64_t j) {
      call("llvm.x86.tilezero", {2 * i + j}, {});
    });
    loop(steps, [&](const LinearForm &step) {
      LinearForm k = step * form.depth();
      forEachPair([&](int64_t i, int64_t j) {
        if (j == 0)
          transfer("llvm.x86.tileloadd64", kFirstLhs + i, lhs,
                   {top + i * kSide, k}, 1);
        // B passes by, and should leave A in L1.
        if (i == 0)
          transfer("llvm.x86.tileloaddt164", kFirstRhs + j, rhs,
                   {k, left + j * kSide}, form.group());
        call(product, {2 * i + j, kFirstLhs + i, kFirstRhs + j}, {});
      });
    });
    forEachPair([&](int64_t i, int64_t j) {
      transfer("llvm.x86.tilestored64", 2 * i + j, stored,
               {i * kSide, j * kSide}, 1);
    });
  }

  Sums loadRow(const LinearForm &row, const LinearForm &left) {
    return llvm::map_to_vector(columns, [&](const Column &column) {
      return load(stored, {row, column.offset - left}, Lanes::full(isa.lanes));
    });
  }

  /// It reads all that the instruction would.
  Sums imitateRow() {
    auto words = [&](const Access &access, const Forms &index, int64_t count) {
      return loadBits(address(access, index), getI32Type(), Lanes::full(count));
    };
    return fold(steps * kSide, zeros(columns.size(), form.sumType()),
                [&](Sums &sums, const LinearForm &number) {
                  LinearForm k = number * form.group();
                  multiplyAdd(
                      form, sums, 1,
                      [&](size_t) {
                        return splat(words(lhs, {rows[0], k}, 1), isa.lanes);
                      },
                      [&](size_t j) {
                        return words(rhs, {k, columns[j].offset}, isa.lanes);
                      });
                });
  }

  ProductForm form = ProductForm::of(plan, mma.getLhs(), mma.getRhs(), isa);
  bool isNative = form.instruction->isIn(isa);
  LinearForm steps = ceilDivide(lhs.sizes[1], form.depth());
  Access stored = scratch({2 * kSide, 2 * kSide}, form.sumType());
};
} // namespace

void buildMatrixKernels(MmaOp mma) { MatrixKernels(mma).generate(); }

} // namespace fractile
