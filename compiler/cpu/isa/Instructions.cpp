//===- Instructions.cpp - The multiply instructions, as data --------------===//

#include "compiler/cpu/isa/Instructions.h"

#include "llvm/ADT/STLExtras.h"

namespace fractile {

// clang-format off
static constexpr auto kInstructions = [] {
  using enum Factors;
  using enum Emission;
  return std::to_array<Instruction>({
  // name         factors   lanes features       side cost emission      intrinsic
  {"fma",         Float,    0,    "",            1,   1,   Portable,     ""},
  {"pmaddwd1",    Words,    16,   "+avx512bw",   1,   2,   HalfPairs,    "llvm.x86.avx512.pmaddw.d.512"},
  {"pmaddwd1",    Words,    8,    "+avx2",       1,   2,   HalfPairs,    "llvm.x86.avx2.pmadd.wd"},
  {"pmaddwd1",    Words,    4,    "+sse2",       1,   2,   HalfPairs,    "llvm.x86.sse2.pmadd.wd"},
  {"mul",         Words,    0,    "",            1,   2.5, Portable,     ""},
  {"pmaddwd",     Pairs,    16,   "+avx512bw",   1,   2,   Added,        "llvm.x86.avx512.pmaddw.d.512"},
  {"pmaddwd",     Pairs,    8,    "+avx2",       1,   2,   Added,        "llvm.x86.avx2.pmadd.wd"},
  {"pmaddwd",     Pairs,    4,    "+sse2",       1,   2,   Added,        "llvm.x86.sse2.pmadd.wd"},
  {"pmaddubsw",   Mixed,    16,   "+avx512bw",   1,   3,   Narrow,       "llvm.x86.avx512.pmaddubs.w.512"},
  {"pmaddubsw",   Mixed,    8,    "+avx2",       1,   3,   Narrow,       "llvm.x86.avx2.pmadd.ub.sw"},
  {"psignb",      Signed,   16,   "+avx512bw",   1,   4,   NarrowSigned, "llvm.x86.avx512.pmaddubs.w.512"},
  {"psignb",      Signed,   8,    "+avx2",       1,   4,   NarrowSigned, "llvm.x86.avx2.pmadd.ub.sw"},
  {"vpdpbusd",    Mixed,    16,   "+avx512vnni", 1,   1,   Accumulates,  "llvm.x86.avx512.vpdpbusd.512"},
  {"vpdpbusd",    Mixed,    8,    "+avxvnni",    1,   1,   Accumulates,  "llvm.x86.avx512.vpdpbusd.256"},
  {"vdpbf16ps",   BFloat,   16,   "+avx512bf16", 1,   1,   Accumulates,  "llvm.x86.avx512bf16.dpbf16ps.512"},
  {"amx-int8",    Bytes,    16,   "+amx-int8",   16,  0.125, Matrices,   "llvm.x86.tdpb{0}{1}d"},
  {"amx-bf16",    BFloat,   16,   "+amx-bf16",   16,  0.125, Matrices,   "llvm.x86.tdpbf16ps"},
  {"sdot",        Signed,   4,    "+dotprod",    1,   1,   Accumulates,  "llvm.aarch64.neon.sdot"},
  {"udot",        Unsigned, 4,    "+dotprod",    1,   1,   Accumulates,  "llvm.aarch64.neon.udot"},
  {"usdot",       Mixed,    4,    "+i8mm",       1,   1,   Accumulates,  "llvm.aarch64.neon.usdot"},
  {"smmla",       Signed,   4,    "+i8mm",       2,   0.5, Accumulates,  "llvm.aarch64.neon.smmla"},
  {"ummla",       Unsigned, 4,    "+i8mm",       2,   0.5, Accumulates,  "llvm.aarch64.neon.ummla"},
  {"usmmla",      Mixed,    4,    "+i8mm",       2,   0.5, Accumulates,  "llvm.aarch64.neon.usmmla"},
  {"bfdot",       BFloat,   4,    "+bf16",       1,   1,   Accumulates,  "llvm.aarch64.neon.bfdot"},
  {"bfmmla",      BFloat,   4,    "+bf16",       2,   0.5, Accumulates,  "llvm.aarch64.neon.bfmmla"},
  });
}();
// clang-format on

llvm::ArrayRef<Instruction> allInstructions() { return kInstructions; }

int64_t Instruction::group() const {
  using enum Factors;
  return factors == Float || factors == Words    ? 1
         : factors == BFloat || factors == Pairs ? 2
                                                 : 4;
}

bool Instruction::isIn(const VectorIsa &isa) const {
  return emission == Emission::Portable ||
         (isa.instructions >> (this - kInstructions.data()) & 1) != 0;
}

uint64_t findInstructions(const llvm::MCSubtargetInfo &cpu, int64_t lanes) {
  uint64_t found = 0;
  for (auto [number, row] : llvm::enumerate(kInstructions))
    if (row.lanes == lanes &&
        row.intrinsic.contains("x86") == cpu.getTargetTriple().isX86() &&
        cpu.checkFeatures(row.features))
      found |= uint64_t{1} << number;
  return found;
}

const Instruction *instructionNamed(llvm::StringRef name,
                                    const VectorIsa &isa) {
  const Instruction *found = nullptr;
  for (const Instruction &row : kInstructions)
    if (row.name == name && (found == nullptr || row.isIn(isa)))
      found = &row;
  return found;
}

double costOn(const Instruction &row, const VectorIsa &isa) {
  bool isSlowed = row.factors == Factors::BFloat && !row.hasMatrices();
  return row.cost * (isSlowed ? isa.core.bf16Cost : 1);
}

int64_t groupFor(Factors factors, const VectorIsa &isa) {
  for (const Instruction &row : kInstructions)
    if (row.factors == factors && row.isIn(isa) && costOn(row, isa) < 2)
      return row.group();
  return 1;
}

} // namespace fractile
