//===- LowerMmas.cpp - Turns cache blocks into micro-kernels --------------===//
//
// Needs `cpu.tile.mma`s whose operands are laid out as their plan says.
// Guarantees that none is left.
//
//   cpu.tile.mma %a, %b into %acc   ->   scf.for %k ... { vector.fma ... }
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/matmul/RegisterTiles.h"

namespace fractile {

#define GEN_PASS_DEF_LOWERMMAS
#include "compiler/cpu/Passes.h.inc"

namespace {
struct LowerMmas : impl::LowerMmasBase<LowerMmas> {
  void runOnOperation() override {
    for (cpu::MmaOp mma : collect<cpu::MmaOp>(getOperation())) {
      switch (mma.getPlan().getScheme()) {
        // clang-format off
      case cpu::Scheme::Outer: buildOuterKernels(mma); break;
      case cpu::Scheme::Dot: buildDotKernels(mma); break;
      case cpu::Scheme::Scaled: buildScaledKernels(mma); break;
        // clang-format on
      }
      eraseWithTree(mma);
    }
  }
};
} // namespace

} // namespace fractile
