//===- ScaledKernels.cpp - Micro-kernels for quantised weights ------------===//
//
// The codes are read in place, a word at a time. Each group along K is summed
// by itself, in floats or in integers, and only that sum is scaled. A zero
// point is taken off afterwards, as a multiple of the sum of the row's own
// group.
//
//   for each group:
//     inner = sum over k of a[k] * code[k]
//     sums += (inner - zero * sum(a)) * scale
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Ensure.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/matmul/RegisterTiles.h"
#include "compiler/cpu/matmul/Scales.h"
#include "compiler/vector/Functions.h"
#include "compiler/vector/LaneSums.h"
#include "compiler/vector/Prefetcher.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

/// The most elements along K in one trip of the inner loop. So many products
/// with 4-bit codes add up in 16 bits.
constexpr int64_t kMostInTrip = 32;

namespace {
class ScaledKernels : public RegisterTiles {
public:
  ScaledKernels(MmaOp mma, ScaledCodes codes)
      : RegisterTiles(mma), codes(std::move(codes)),
        words(Access::of(this->codes.words)) {
    const Instruction &instruction =
        *instructionNamed(plan.getInstruction(), isa);
    if (instruction.isInteger())
      bytes = ScaledBytes::of(mma.getLhs()).value_or(ScaledBytes{});
    Type left = bytes.codes ? Type(getI8Type()) : getF32Type();
    form = {&instruction, left,
            instruction.factors == Factors::Mixed
                ? getIntegerType(8, /*isSigned=*/false)
                : left};
    // Floats have the digits to take 4-bit codes as they are, but not 8-bit
    // ones.
    if (this->codes.bits == 8 && instruction.factors != Factors::Mixed)
      bias = 128;
    corrects = this->codes.zeros || this->codes.zero != bias;
  }

  void generate() {
    if (corrects || bytes.codes)
      prepareRows();
    forEachTile([&](bool) {
      return fold(groups, zeros(rows.size() * columns.size(), getF32Type()),
                  [&](Sums &sums, const LinearForm &number) {
                    addScaled(sums, sumGroup(number * group), number);
                  });
    });
  }

private:
  Value apply(Function function, ArrayRef<Value> operands) {
    return applyFunction(*this, function, false, operands);
  }
  Value real(double number, int64_t width) {
    return splatConstant(getF32FloatAttr(static_cast<float>(number)), width);
  }
  Value word(int64_t number) {
    return splatConstant(getI32IntegerAttr(static_cast<int32_t>(number)),
                         isa.lanes);
  }
  Value asFloats(Value integers) {
    return arith::SIToFPOp::create(
        *this, withWidth(getF32Type(), widthOf(integers)), integers);
  }

  Value sumOfGroup(const LinearForm &row, const LinearForm &first) {
    int64_t width = std::gcd(group, isa.lanes);
    Value sum =
        fold(group / trip, {real(0, width)},
             [&](Carried &partial, const LinearForm &i) {
               for (int64_t at = 0; at < trip; at += width) {
                 Value more =
                     read(bytes.codes ? bytes.codes : mma.getLhs(),
                          {row, first + i * trip + at}, 1, Lanes::full(width));
                 partial[0] =
                     apply(Function::Add,
                           {partial[0], bytes.codes ? asFloats(more) : more});
               }
             })
            .front();
    return LaneSums(*this, sum).take(0, Lanes::full(1));
  }

  /// For each row and group: its scale, and what its zero point adds.
  void prepareRows() {
    terms = scratch({plan.getKc() / group, plan.getMc(), 2}, getF32Type());
    loop(acc.sizes[0], [&](const LinearForm &row) {
      loop(groups, [&](const LinearForm &number) {
        Value scale = bytes.codes ? read(bytes.scales, {row, number * group}, 1,
                                         Lanes::full(1))
                                  : real(1, 1);
        store(scale, terms, {number, row, 0}, Lanes::full(1));
        if (!corrects)
          return;
        Value factor =
            apply(Function::Mul,
                  {scale, real(codes.zeros ? -1 : bias - codes.zero, 1)});
        store(apply(Function::Mul, {sumOfGroup(row, number * group), factor}),
              terms, {number, row, 1}, Lanes::full(1));
      });
    });
  }

  /// The panels of a tile are short streams, too short for the hardware's
  /// prefetcher.
  void prefetchNextTile(const Access &panels, const LinearForm &k, size_t j) {
    if (j * isa.lanes * 4 % kLineBytes != 0)
      return;
    auto lead =
        static_cast<int64_t>(llvm::alignTo(plan.getNr(), kLineBytes / 4));
    prefetchLines(*this, address(panels, {k, columns[j].offset + lead}), 1,
                  CacheLevel::L1);
  }

  SmallVector<Value> loadWords(const LinearForm &k) {
    SmallVector<Value> loaded;
    for (auto [j, column] : llvm::enumerate(columns)) {
      Value place = address(words, {k, column.offset});
      prefetchNextTile(words, k, j);
      loaded.push_back(loadBits(place, getI32Type(), column.lanes));
      if (bias != 0)
        loaded.back() =
            arith::XOrIOp::create(*this, loaded.back(), word(0x80808080));
    }
    return loaded;
  }

  Value field(Value packed, int64_t shift, int64_t mask) {
    return arith::AndIOp::create(
        *this, createOrFold<arith::ShRUIOp>(packed, word(shift)), word(mask));
  }

  /// With few sums, each has a copy for several places that a 4-bit code may
  /// have. That spares shifts, and hides the latency of the adds.
  int64_t countCopies() const {
    auto spare = static_cast<uint64_t>(isa.registers / 2) /
                 (rows.size() * columns.size());
    return static_cast<int64_t>(
        std::clamp<uint64_t>(llvm::bit_floor(spare), 1, 4));
  }

  void addFloats(MutableArrayRef<Sums> copies, const LinearForm &k) {
    SmallVector<Value> packed = loadWords(k);
    for (auto [at, shift] : llvm::enumerate(codes.shifts)) {
      int64_t copy = shift / codes.bits % std::ssize(copies);
      multiplyAdd(
          form, copies[copy], rows.size(),
          [&](size_t i) {
            return splat(read(mma.getLhs(),
                              {rows[i], k + static_cast<int64_t>(at)}, 1,
                              Lanes::full(1)),
                         isa.lanes);
          },
          [&](size_t j) {
            if (codes.bits == 4)
              return asFloats(
                  field(packed[j], shift - 4 * copy, 15 << 4 * copy));
            return asFloats(arith::ShRSIOp::create(
                *this, createOrFold<arith::ShLIOp>(packed[j], word(24 - shift)),
                word(24)));
          });
    }
  }

  Sums sumFloats(const LinearForm &first) {
    size_t count = rows.size() * columns.size();
    Sums all =
        fold(group / trip, zeros(count * countCopies(), getF32Type()),
             [&](Sums &partial, const LinearForm &i) {
               SmallVector<Sums> copies;
               for (size_t at = 0; at < partial.size(); at += count)
                 copies.emplace_back(ArrayRef(partial).slice(at, count));
               for (int64_t k = 0; k < trip; k += std::ssize(codes.shifts))
                 addFloats(copies, first + i * trip + k);
               partial.clear();
               for (const Sums &copy : copies)
                 partial.append(copy);
             });
    for (Value weight = real(codes.bits == 4 ? 1.0 / 16 : 1, isa.lanes);
         all.size() > count; all.pop_back()) {
      Value &earlier = all[all.size() - 1 - count];
      earlier = vector::FMAOp::create(*this, all.back(), weight, earlier);
    }
    return all;
  }

  /// The products of one trip. With 4-bit codes they may wait in 16 bits.
  void addBytes(Sums &sums, const LinearForm &first) {
    Sums narrow(codes.bits == 4 && form.hasNarrowSums(isa) ? sums.size() : 0);
    SmallVector<Value> packed;
    for (int64_t k = 0; k < trip; k += 4) {
      int64_t at = k % std::ssize(codes.shifts);
      if (at == 0)
        packed = loadWords(first + k);
      auto ofRow = [&](size_t i) {
        return splat(
            loadBits(address(Access::of(bytes.codes), {rows[i], first + k}),
                     getI32Type(), Lanes::full(1)),
            isa.lanes);
      };
      SmallVector<Value> held = llvm::map_to_vector(packed, [&](Value own) {
        return codes.bits == 8 ? own : field(own, codes.shifts[at], 0x0f0f0f0f);
      });
      if (narrow.empty())
        multiplyAdd(form, sums, rows.size(), ofRow,
                    [&](size_t j) { return held[j]; });
      Value row;
      for (auto [number, sum] : llvm::enumerate(narrow)) {
        row = number % held.size() == 0 ? ofRow(number / held.size()) : row;
        Value more = form.narrowSums(*this, row, held[number % held.size()]);
        sum = sum ? arith::AddIOp::create(*this, sum, more) : more;
      }
    }
    for (auto [own, sum] : llvm::zip(narrow, sums))
      sum = createOrFold<arith::AddIOp>(ProductForm::widen(*this, own), sum);
  }

  Sums sumGroup(const LinearForm &first) {
    if (!bytes.codes)
      return sumFloats(first);
    return fold(group / trip, zeros(rows.size() * columns.size(), getI32Type()),
                [&](Sums &sums, const LinearForm &i) {
                  addBytes(sums, first + i * trip);
                });
  }

  void addScaled(Sums &sums, const Sums &inner, const LinearForm &number) {
    auto ofColumn = [&](Value tile, size_t j) {
      return read(tile, {number * group, columns[j].offset}, 1,
                  columns[j].lanes);
    };
    for (Value tile : {codes.scales, codes.zeros})
      for (size_t j = 0; tile && j < columns.size(); ++j)
        for (const Node &leaf : leavesOf(tile))
          prefetchNextTile(Access::of(leaf.tile), number * group, j);
    for (auto [at, sum] : llvm::enumerate(sums)) {
      size_t j = at % columns.size();
      auto term = [&](int64_t which) {
        return splat(load(terms, {number, rows[at / columns.size()], which},
                          Lanes::full(1)),
                     isa.lanes);
      };
      Value correction = corrects ? term(1) : nullptr;
      if (codes.zeros)
        correction =
            apply(Function::Mul,
                  {correction, apply(Function::Sub, {ofColumn(codes.zeros, j),
                                                     real(bias, isa.lanes)})});
      Value own = inner[at];
      if (bytes.codes && corrects)
        own = vector::FMAOp::create(*this, asFloats(own), term(0), correction);
      else if (bytes.codes)
        own = apply(Function::Mul, {asFloats(own), term(0)});
      else if (corrects)
        own = apply(Function::Add, {own, correction});
      sum = vector::FMAOp::create(*this, own, ofColumn(codes.scales, j), sum);
    }
  }

  ScaledCodes codes;
  Access words, terms;
  /// The parts of the left operand, if integers are multiplied.
  ScaledBytes bytes = {};
  ProductForm form = {};
  /// What is taken from each code before it is multiplied, and whether that
  /// leaves a zero point.
  double bias = 0;
  bool corrects = false;
  int64_t group = plan.getUnit();
  int64_t trip = std::gcd(group, kMostInTrip);
  LinearForm groups = divide(lhs.sizes[1], group);
};
} // namespace

void buildScaledKernels(MmaOp mma) {
  std::optional<ScaledCodes> codes = ScaledCodes::of(mma.getRhs());
  ensure(codes.has_value(), "a scaled plan has packed codes on the right");
  if (codes)
    ScaledKernels(mma, *codes).generate();
}

} // namespace fractile
