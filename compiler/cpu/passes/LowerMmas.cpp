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
#include "compiler/cpu/matmul/MicroKernels.h"

namespace fractile {

#define GEN_PASS_DEF_LOWERMMAS
#include "compiler/cpu/Passes.h.inc"

namespace {
struct LowerMmas : impl::LowerMmasBase<LowerMmas> {
  void runOnOperation() override {
    for (cpu::MmaOp mma : collect<cpu::MmaOp>(getOperation())) {
      buildMicroKernels(mma);
      eraseWithTree(mma);
    }
  }
};
} // namespace

} // namespace fractile
