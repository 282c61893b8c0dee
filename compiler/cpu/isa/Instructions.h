//===- Instructions.h - The multiply instructions, as data ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CPU_ISA_INSTRUCTIONS_H
#define FRACTILE_COMPILER_CPU_ISA_INSTRUCTIONS_H

#include "compiler/target/Machine.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/MC/MCSubtargetInfo.h"

namespace fractile {

/// What an instruction multiplies. `Float` is fp32 or float64, and `Mixed` is
/// unsigned bytes by signed ones, while `Bytes` may have any signs.
enum class Factors {
  Float,
  BFloat,
  Words,
  Pairs,
  Signed,
  Unsigned,
  Mixed,
  Bytes
};

/// How an instruction's intrinsic is used.
enum class Emission {
  /// It has none, and is always portable.
  Portable,
  /// It names three matrix registers.
  Matrices,
  /// It takes the sum and both factors.
  Accumulates,
  /// Its result is added to the sum.
  Added,
  /// The same with 16-bit pairs, whose upper halves are cleared on one side.
  HalfPairs,
  /// It gives saturating 16-bit sums of two products.
  Narrow,
  /// The same, after the right factor's sign is moved to the left one.
  NarrowSigned,
};

/// Each 32-bit lane of a factor holds a group of neighbours along K.
struct Instruction {
  llvm::StringLiteral name;
  Factors factors;
  /// It is for vectors of so many 32-bit lanes, with these features.
  int64_t lanes;
  llvm::StringLiteral features;
  /// It takes so many rows, columns and groups. With 2 those fill 128 bits.
  int64_t side;
  /// The instructions for one vector of sums and one group.
  double cost;
  Emission emission;
  llvm::StringLiteral intrinsic;

  int64_t group() const;
  bool hasMatrices() const { return emission == Emission::Matrices; }
  bool isInteger() const { return factors > Factors::BFloat; }
  /// Whether every CPU of the family runs it as it stands.
  bool isIn(const VectorIsa &isa) const;
};

llvm::ArrayRef<Instruction> allInstructions();

/// The value of `VectorIsa::instructions`.
uint64_t findInstructions(const llvm::MCSubtargetInfo &cpu, int64_t lanes);

/// The family's own row of that name, or else one to imitate; null if none has
/// it.
const Instruction *instructionNamed(llvm::StringRef name, const VectorIsa &isa);

/// The instructions that the family takes for one vector of sums and one group.
double costOn(const Instruction &row, const VectorIsa &isa);

/// The neighbours along K that the family's fastest instruction for such
/// factors reads as one word.
int64_t groupFor(Factors factors, const VectorIsa &isa);

} // namespace fractile

#endif // FRACTILE_COMPILER_CPU_ISA_INSTRUCTIONS_H
