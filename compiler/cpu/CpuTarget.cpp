//===- CpuTarget.cpp - What the compiler knows about a CPU ----------------===//

#include "compiler/cpu/CpuTarget.h"

#include "dialect/tile/Tile.h"
#include "runtime/cube/Chip.h"
#include "runtime/os/Features.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

#include <mutex>
#include <unistd.h>

using namespace llvm;

namespace fractile {

constexpr int64_t kKiB = 1024;

// A CPU gets the first row of its architecture whose features it has. Without
// FMA, one register is left for the product.
// clang-format off
constexpr std::array kX86Isas{
  //        name       features                         lanes regs unroll masks  halves L1         L2           integer products
  VectorIsa{"AVX-512", "+avx512f,+avx512bw,+avx512vl",  16,   32,  2,     true,  true,  32 * kKiB, 1024 * kKiB, "llvm.x86.avx512.pmaddw.d.512"},
  VectorIsa{"AVX2",    "+avx2,+fma,+f16c",              8,    16,  4,     false, true,  32 * kKiB, 512 * kKiB,  "llvm.x86.avx2.pmadd.wd"},
  VectorIsa{"SSE2",    "+sse2",                         4,    15,  1,     false, false, 32 * kKiB, 256 * kKiB,  "llvm.x86.sse2.pmadd.wd"},
};
constexpr std::array kArmIsas{
  VectorIsa{"NEON",    "+neon,+dotprod",                4,    28,  1,     false, true,  64 * kKiB, 512 * kKiB,  "", true},
  VectorIsa{"NEON",    "+neon",                         4,    28,  1,     false, true,  64 * kKiB, 512 * kKiB},
};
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
    const Target *target = TargetRegistry::lookupTarget(triple, error);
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
    features.AddFeature(feature, present);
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

static void readHostCaches([[maybe_unused]] VectorIsa &isa) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (int64_t l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE); l1 >= 16 * kKiB)
    isa.l1 = l1;
  if (int64_t l2 = sysconf(_SC_LEVEL2_CACHE_SIZE); l2 >= 128 * kKiB)
    isa.l2 = std::min(l2, 2048 * kKiB);
#endif
}

std::string CpuTarget::features() const {
  std::string list;
  for (StringRef extension :
       listExtensions(*machine->getMCSubtargetInfo(), machine->getTargetCPU(),
                      machine->getTargetFeatureString()))
    list += extension.str() + ",";
  return list;
}

static std::string findMissing(const CpuTarget &target) {
  const Triple &triple = target.machine->getTargetTriple();
  return triple.getArch() == Triple(sys::getProcessTriple()).getArch()
             ? runtime::os::findMissing(target.features())
             : triple.getArchName().str();
}

/// AVX-512's tiles and vectors, split into whatever the host has. It lets the
/// tests run those shapes anywhere.
static CpuTarget imitateAvx512(StringRef name) {
  CpuTarget target{name.str(), kX86Isas.front(), createHostMachine(), {}};
  target.isa.convertsHalves = findIsa(*target.machine)->convertsHalves;
  target.isa.pairsIntrinsic = "";
  return target;
}

static Expected<CpuTarget> describe(StringRef name) {
  if (name == "cpu:_avx512_shapes")
    return imitateAvx512(name);
  CpuTarget target{name.str(), kX86Isas.back(), nullptr, {}};
  StringRef cpu = name;
  if (name == "cpu")
    target.machine = createHostMachine();
  else if (cpu.consume_front("cpu:"))
    target.machine = createMachine(cpu, "");
  std::optional<VectorIsa> isa =
      target.machine ? findIsa(*target.machine) : std::nullopt;
  if (!isa)
    return createStringError(
        "unknown target '" + name +
        "'; use 'cpu', or 'cpu:' and LLVM's name for an x86-64 or AArch64 CPU, "
        "such as 'cpu:x86-64-v3' or 'cpu:neoverse-n1'");
  target.isa = *isa;
  if (name == "cpu")
    readHostCaches(target.isa);
  else
    target.missingOnHost = findMissing(target);
  return target;
}

Expected<const CpuTarget &> CpuTarget::get(StringRef name) {
  static std::mutex mutex;
  static auto &targets = *new StringMap<CpuTarget>;
  std::scoped_lock lock(mutex);
  if (auto found = targets.find(name); found != targets.end())
    return found->second;
  Expected<CpuTarget> target = describe(name);
  if (!target)
    return target.takeError();
  return targets.try_emplace(name, std::move(*target)).first->second;
}

const CpuTarget &CpuTarget::of(mlir::Operation *op) {
  while (op->getParentOp() != nullptr)
    op = op->getParentOp();
  auto name =
      op->getAttrOfType<mlir::StringAttr>(tile::TileDialect::kTargetAttr);
  bool isCpu = name && runtime::cube::findChip(name.getValue()) == nullptr;
  Expected<const CpuTarget &> target = get(isCpu ? name.getValue() : "cpu");
  if (target)
    return *target;
  // Only hand-written IR gets here: `tile-set-target` checks the name.
  op->emitError(toString(target.takeError()));
  return cantFail(get("cpu"));
}

} // namespace fractile
