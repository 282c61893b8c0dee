//===- CpusTest.cpp - Code uses only what can be checked ------------------===//

#include "compiler/cpu/isa/Cpus.h"

#include "runtime/os/Features.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

#include <gtest/gtest.h>

using namespace fractile;
using namespace fractile::runtime::os;
using namespace llvm;

namespace {

const MCSubtargetInfo &infoOf(const Machine &target) {
  return *target.backEnd->getMCSubtargetInfo();
}

/// The instructions that any CPU of the architecture has, as against tuning.
FeatureBitset allInstructions(MCSubtargetInfo info) {
  FeatureBitset all;
  for (const SubtargetSubTypeKV &cpu : info.getAllProcessorDescriptions())
    all |= cpu.Implies.getAsBitset();
  info.setFeatureBits({});
  return info.SetFeatureBitsTransitively(all);
}

/// Each instruction of the machine is common to all, or listed for the check.
/// None that can be checked is lost.
void expectChecked(const Machine &target, StringRef baseline,
                   Architecture architecture) {
  MCSubtargetInfo common = infoOf(target), whole = common;
  common.setDefaultFeatures(baseline, "", "");
  FeatureBitset unchecked = infoOf(target).getFeatureBits() &
                            allInstructions(common) & ~common.getFeatureBits();
  whole.setDefaultFeatures(whole.getCPU(), "", "");
  std::string listed = "," + target.features;
  for (const SubtargetFeatureKV &feature : whole.getAllProcessorFeatures()) {
    StringRef name = feature.Key;
    SCOPED_TRACE(infoOf(target).getCPU().str() + " " + feature.Key);
    bool isListed = StringRef(listed).contains(("," + name + ",").str());
    if (isCheckable(architecture, name)) {
      EXPECT_EQ(isListed, infoOf(target).hasFeature(feature.Value));
      EXPECT_TRUE(isListed || !whole.hasFeature(feature.Value));
    } else {
      EXPECT_FALSE(isListed);
      EXPECT_FALSE(unchecked.test(feature.Value));
    }
  }
}

void expectAllChecked(StringRef model, StringRef baseline,
                      Architecture architecture) {
  int count = 0;
  Machine example = findMachine(model).value();
  for (const SubtargetSubTypeKV &cpu :
       infoOf(example).getAllProcessorDescriptions()) {
    // Those of 32 bits are not found.
    std::optional<Machine> target = findMachine(cpu.Key);
    if (target && target->backEnd->getTargetTriple().isX86() ==
                      (architecture == Architecture::X86)) {
      expectChecked(*target, baseline, architecture);
      ++count;
    }
  }
  EXPECT_GT(count, 70);
}

TEST(Cpus, EveryX86Cpu) {
  expectAllChecked("x86-64", "x86-64", Architecture::X86);
}

TEST(Cpus, EveryArmCpu) {
  expectAllChecked("neoverse-n1", "generic", Architecture::Arm);
}

TEST(Cpus, TheHostHasWhatItsCodeUses) {
  EXPECT_EQ(findMissing(hostMachine().features), "");
}

TEST(Cpus, AnUnknownFeatureIsMissing) {
  EXPECT_EQ(findMissing("cssc,novel,"), "cssc, novel");
}

} // namespace
