//===- DotKernels.cpp - Micro-kernels with vectors along K ----------------===//
//
// Both operands are loaded as vectors along K, and each sum is reduced at the
// end.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cpu/matmul/RegisterTiles.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/LaneSums.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

namespace {
class DotKernels : public RegisterTiles {
public:
  using RegisterTiles::RegisterTiles;

  void generate() {
    forEachTile([&](bool) { return sumDots(); });
  }

private:
  Sums sumDots() {
    auto step = [&](Sums &sums, const LinearForm &k, const Lanes &lanes) {
      multiplyAdd(
          form, sums, rows.size(),
          [&](size_t i) {
            return convertInteger(*this,
                                  read(mma.getLhs(), {rows[i], k}, 1, lanes),
                                  lhs.elementType(), form.lhs);
          },
          [&](size_t j) {
            return convertInteger(
                *this, read(mma.getRhs(), {k, columns[j].offset}, 0, lanes),
                rhs.elementType(), form.rhs);
          });
    };
    const LinearForm &depth = lhs.sizes[1];
    int64_t width = isa.lanes * form.group();
    LinearForm trips = divide(depth, width);
    Sums sums = fold(trips, zeros(rows.size() * columns.size(), form.sumType()),
                     [&](Sums &partial, const LinearForm &i) {
                       step(partial, i * width, Lanes::full(width));
                     });
    // With nothing left, a leaf that is broadcast along K has nothing to read.
    if (LinearForm rest = depth - trips * width;
        knownDivisor(depth) % width != 0)
      sums = fold(min(rest, 1), sums, [&](Sums &partial, const LinearForm &) {
        step(partial, trips * width, {width, rest});
      });
    return addUpLanes(sums);
  }

  /// The totals of a row become one vector, if they are stored side by side.
  Sums addUpLanes(const Sums &vectors) {
    LaneSums totals(*this, vectors);
    int64_t count = std::ssize(columns);
    if (count > 1 && count <= isa.lanes && acc.runAlong(1) == Access::kUnbroken)
      columns = {
          {columns.front().offset,
           {static_cast<int64_t>(llvm::bit_ceil(columns.size())), count}}};
    else
      count = 1;
    Sums sums;
    for (int64_t first = 0; first < std::ssize(vectors); first += count)
      sums.push_back(totals.take(first, columns.front().lanes));
    return sums;
  }

  ProductForm form = ProductForm::of(plan, mma.getLhs(), mma.getRhs(), isa);
};
} // namespace

void buildDotKernels(MmaOp mma) { DotKernels(mma).generate(); }

} // namespace fractile
