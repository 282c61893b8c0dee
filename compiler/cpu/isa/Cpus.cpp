//===- Cpus.cpp - CPUs and their vector instructions, as data -------------===//

#include "compiler/cpu/isa/Cpus.h"

#include "compiler/cpu/isa/Instructions.h"
#include "runtime/os/Cores.h"
#include "runtime/os/Features.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

using namespace llvm;

namespace fractile {

constexpr int64_t kKiB = 1024;

// A CPU gets the first row of its architecture whose features it has. Without
// FMA, one register is left for the product.
// clang-format off
constexpr std::array kX86Isas{
  //        name       features                         lanes regs unroll masks  halves L1         L2
  VectorIsa{"AVX-512", "+avx512f,+avx512bw,+avx512vl",  16,   32,  2,     true,  true,  32 * kKiB, 1024 * kKiB},
  VectorIsa{"AVX2",    "+avx2,+fma,+f16c",              8,    16,  4,     false, true,  32 * kKiB, 512 * kKiB},
  VectorIsa{"SSE2",    "+sse2",                         4,    15,  1,     false, false, 32 * kKiB, 256 * kKiB},
};
constexpr std::array kArmIsas{
  VectorIsa{"NEON",    "+neon",                         4,    28,  1,     false, true,  64 * kKiB, 512 * kKiB},
};

// A CPU gets the first row that its name starts with.
constexpr std::array<std::pair<StringLiteral, Core>, 3> kCores{{
  //            latency pipes issue L2  memory bf16 stall split streams
  {"znver",    {4,      4,    6,    24, 6,     1,   0.05, 0.5,  6}},
  {"neoverse", {4,      2,    4,    24, 6,     1,   0.05, 0.25, 16}},
  {"",         {4,      3,    4,    32, 6,     2.5, 0.35, 1,    28}},
}};
// clang-format on

/// Does nothing the second time.
static void initializeBackEnd(const Triple &triple) {
  if (triple.isX86()) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  } else {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
}

static bool isCheckable(const Triple &triple, StringRef feature) {
  using runtime::os::Architecture;
  return runtime::os::isCheckable(
      triple.isX86() ? Architecture::X86 : Architecture::Arm, feature);
}

/// The instructions that `cpu` with `features` has, and not every CPU of its
/// architecture. How LLVM tunes for it is left out.
static std::vector<StringRef>
listExtensions(MCSubtargetInfo scratch, StringRef cpu, StringRef features) {
  const Triple &triple = scratch.getTargetTriple();
  auto bitsOf = [&](StringRef model, StringRef tuning, StringRef changes) {
    scratch.setDefaultFeatures(model, tuning, changes);
    return scratch.getFeatureBits();
  };
  FeatureBitset common = bitsOf(triple.isX86() ? "x86-64" : "generic", "", "");
  FeatureBitset untuned = bitsOf(cpu, "", features);
  FeatureBitset own = bitsOf(cpu, cpu, features) & ~common;
  std::vector<StringRef> names;
  for (const SubtargetFeatureKV &feature : scratch.getAllProcessorFeatures())
    // The tuning of a few CPUs brings instructions with it.
    if (own.test(feature.Value) &&
        (untuned.test(feature.Value) || isCheckable(triple, feature.Key)))
      names.emplace_back(feature.Key);
  return names;
}

/// A machine for `cpu` on whichever architecture knows that name. It is denied
/// what the runtime cannot check, so that no code runs on an assumption.
static std::unique_ptr<TargetMachine> createMachine(StringRef cpu,
                                                    std::string features) {
  for (const Triple &triple :
       {Triple(sys::getProcessTriple()), Triple("x86_64-unknown-linux-gnu"),
        Triple("aarch64-unknown-linux-gnu")}) {
    initializeBackEnd(triple);
    std::string error;
    const llvm::Target *target = TargetRegistry::lookupTarget(triple, error);
    if (target == nullptr)
      continue;
    std::unique_ptr<MCSubtargetInfo> generic(
        target->createMCSubtargetInfo(triple, "", ""));
    if (!generic->isCPUStringValid(cpu))
      continue;
    for (StringRef name : listExtensions(*generic, cpu, features))
      if (!isCheckable(triple, name))
        features += (features.empty() ? "-" : ",-") + name.str();
    return std::unique_ptr<TargetMachine>(target->createTargetMachine(
        triple, cpu, features, TargetOptions(), Reloc::PIC_, CodeModel::Small,
        CodeGenOptLevel::Less));
  }
  return nullptr;
}

static std::unique_ptr<TargetMachine> createHostMachine() {
  SubtargetFeatures features;
  for (const auto &[feature, present] : sys::getHostCPUFeatures())
    features.AddFeature(feature,
                        present && (!feature.starts_with("amx") ||
                                    runtime::os::findMissing(feature).empty()));
  return createMachine(sys::getHostCPUName(), features.getString());
}

static std::optional<VectorIsa> findIsa(const TargetMachine &machine) {
  const MCSubtargetInfo &cpu = *machine.getMCSubtargetInfo();
  bool isX86 = machine.getTargetTriple().isX86();
  if (isX86 && !cpu.checkFeatures("+64bit"))
    return std::nullopt;
  for (const VectorIsa &isa :
       isX86 ? ArrayRef<VectorIsa>(kX86Isas) : ArrayRef<VectorIsa>(kArmIsas))
    if (cpu.checkFeatures(isa.features))
      return isa;
  return std::nullopt;
}

static std::optional<Machine>
describe(const std::shared_ptr<TargetMachine> &backEnd) {
  std::optional<VectorIsa> isa = backEnd ? findIsa(*backEnd) : std::nullopt;
  if (!isa)
    return std::nullopt;
  isa->instructions =
      findInstructions(*backEnd->getMCSubtargetInfo(), isa->lanes);
  isa->core = llvm::find_if(kCores, [&](const auto &row) {
                return backEnd->getTargetCPU().starts_with(row.first);
              })->second;
  Machine machine{*isa, backEnd};
  for (StringRef extension :
       listExtensions(*backEnd->getMCSubtargetInfo(), backEnd->getTargetCPU(),
                      backEnd->getTargetFeatureString()))
    machine.features += extension.str() + ",";
  return machine;
}

const Machine &hostMachine() {
  static const Machine *host = [] {
    auto *machine = new Machine(describe(createHostMachine()).value());
    if (int64_t l1 = runtime::os::cacheBytes(1); l1 >= 16 * kKiB)
      machine->isa.l1 = l1;
    if (int64_t l2 = runtime::os::cacheBytes(2); l2 >= 128 * kKiB)
      machine->isa.l2 = std::min(l2, 2048 * kKiB);
    return machine;
  }();
  return *host;
}

std::optional<Machine> findMachine(StringRef cpu) {
  std::optional<Machine> machine = describe(createMachine(cpu, ""));
  if (!machine)
    return std::nullopt;
  const Triple &triple = machine->backEnd->getTargetTriple();
  machine->missingOnHost =
      triple.getArch() == Triple(sys::getProcessTriple()).getArch()
          ? runtime::os::findMissing(machine->features)
          : triple.getArchName().str();
  return machine;
}

Machine imitateOnHost(const VectorIsa &isa) {
  Machine machine = hostMachine();
  bool convertsHalves = machine.isa.convertsHalves;
  machine.isa = isa;
  machine.isa.convertsHalves = convertsHalves;
  machine.isa.instructions = 0;
  return machine;
}

} // namespace fractile
