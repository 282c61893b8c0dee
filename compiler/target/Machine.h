//===- Machine.h - The processor that generated code runs on ----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TARGET_MACHINE_H
#define FRACTILE_COMPILER_TARGET_MACHINE_H

#include "llvm/ADT/StringRef.h"

#include <memory>
#include <string>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace fractile {

inline constexpr int64_t kFloatBytes = 4;

/// What estimates need to know of a family of cores.
struct Core {
  double fmaLatency = 4;
  /// The vector instructions, and those of all kinds, that start in a cycle.
  double vectorPipes = 3;
  double issueWidth = 4;
  double l2BytesPerCycle = 24;
  double memoryBytesPerCycle = 4;
  /// How many times its row's cost a bf16 dot product takes.
  double bf16Cost = 1;
  /// The cycles that a load adds to a loop that is bound by something else.
  double loadStall = 0.05;
  /// The further loads that an unaligned vector takes.
  double splitLoads = 0.5;
  /// The pages in which the prefetcher follows a run at once.
  double streams = 16;
};

/// A family of vector instructions.
struct VectorIsa {
  llvm::StringLiteral name;
  /// The LLVM features that select it.
  llvm::StringLiteral features;
  /// The 32-bit lanes of a register.
  int64_t lanes;
  /// The registers that a micro-kernel may fill.
  int64_t registers;
  /// The steps along K in one trip of the main micro-kernel's loop.
  int64_t unroll;
  /// Whether masked loads and stores of every width are cheap.
  bool hasMasks;
  /// Whether it converts between fp16 and fp32.
  bool convertsHalves;
  /// Cache sizes in bytes, for a CPU that is named and cannot be asked.
  int64_t l1;
  int64_t l2;
  /// A bit for each row of the table of multiply instructions that it has.
  uint64_t instructions = 0;
  Core core = {};
  /// Whether a vector of several registers becomes good code.
  bool splitsWideVectors = true;

  /// Of a matrix of 32-bit elements.
  bool fitsL1(int64_t rows, int64_t columns) const {
    return rows <= l1 / kFloatBytes / columns;
  }

  /// The columns in a panel that micro-kernels read fastest in place.
  int64_t panelWidth() const { return lanes * (registers >= 28 ? 4 : 2); }
};

struct Machine {
  VectorIsa isa;
  std::shared_ptr<llvm::TargetMachine> backEnd;
  /// LLVM's names for all that it has, each followed by a comma.
  std::string features = {};
  /// What the host lacks to run its code.
  std::string missingOnHost = {};
};

} // namespace fractile

#endif // FRACTILE_COMPILER_TARGET_MACHINE_H
