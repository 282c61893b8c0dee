//===- Packs.cpp - The layouts that micro-kernels read --------------------===//

#include "compiler/cpu/Packs.h"

#include "compiler/analysis/Bounds.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// An odd number of cache lines, in floats.
static int64_t paddedPitch(int64_t floats) {
  constexpr int64_t line = 16;
  return (llvm::divideCeilSigned(floats, line) | 1) * line;
}

Value allocRows(TileBuilder &builder, int64_t rows, int64_t columns) {
  return builder.alloc({rows, columns}, builder.getF32Type(),
                       {{paddedPitch(columns)}, {1}});
}

Value allocRhs(TileBuilder &builder, CpuPlanAttr plan, const VectorIsa &isa,
               int64_t k, int64_t n) {
  if (plan.getScheme() == Scheme::Dot)
    return builder.alloc({k, n}, builder.getF32Type(), {{1}, {paddedPitch(k)}});
  auto width = static_cast<int64_t>(llvm::alignTo(plan.getNr(), isa.lanes));
  return builder.alloc({k, llvm::divideCeilSigned(n, width) * width},
                       builder.getF32Type(),
                       {{width}, {paddedPitch(k * width), width, 1}});
}

Value packRhs(TileBuilder &builder, CpuPlanAttr plan, const VectorIsa &isa,
              Value rhs, Value buffer) {
  Forms sizes = sizesOf(rhs);
  // Stale lanes would never reach the result, but a subnormal in one would slow
  // every multiply.
  if (plan.getScheme() == Scheme::Outer &&
      knownDivisor(sizes[1]) % isa.lanes != 0) {
    LinearForm whole = builder.divide(sizes[1], isa.lanes) * isa.lanes;
    builder.when(builder.atMost(whole + 1, sizes[1]), [&] {
      Access last = Access::of(buffer);
      last.slice(0, 0, sizes[0]);
      last.slice(1, whole, isa.lanes);
      builder.fillWithZero(last);
    });
  }
  Value packed = builder.corner(buffer, sizes);
  builder.move(rhs, packed);
  return packed;
}

} // namespace fractile
