//===- Features.cpp - Asks the CPU what it can run, without LLVM ----------===//

#include "runtime/os/Features.h"

#include <algorithm>
#include <array>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#else
#include <sys/auxv.h>
#endif

namespace fractile::runtime::os {

namespace {

enum Register { A, B, C, D };

struct X86Feature {
  std::string_view name;
  unsigned leaf;
  unsigned subleaf;
  Register where;
  unsigned bit;
  /// The registers that the system must save for it, as bits of XCR0.
  unsigned state;
};

constexpr unsigned kExtended = 0x80000001;
constexpr unsigned kYmm = 0x6, kZmm = 0xe6, kTmm = 3 << 17, kApx = 1 << 19;

constexpr std::array kX86Features{
    X86Feature{"sse3", 1, 0, C, 0, 0},
    X86Feature{"ssse3", 1, 0, C, 9, 0},
    X86Feature{"fma", 1, 0, C, 12, kYmm},
    X86Feature{"sse4.1", 1, 0, C, 19, 0},
    X86Feature{"sse4.2", 1, 0, C, 20, 0},
    X86Feature{"movbe", 1, 0, C, 22, 0},
    X86Feature{"popcnt", 1, 0, C, 23, 0},
    X86Feature{"avx", 1, 0, C, 28, kYmm},
    X86Feature{"f16c", 1, 0, C, 29, kYmm},
    X86Feature{"bmi", 7, 0, B, 3, 0},
    X86Feature{"avx2", 7, 0, B, 5, kYmm},
    X86Feature{"bmi2", 7, 0, B, 8, 0},
    X86Feature{"avx512f", 7, 0, B, 16, kZmm},
    X86Feature{"avx512dq", 7, 0, B, 17, kZmm},
    X86Feature{"avx512ifma", 7, 0, B, 21, kZmm},
    X86Feature{"avx512cd", 7, 0, B, 28, kZmm},
    X86Feature{"avx512bw", 7, 0, B, 30, kZmm},
    X86Feature{"avx512vl", 7, 0, B, 31, kZmm},
    X86Feature{"avx512vbmi", 7, 0, C, 1, kZmm},
    X86Feature{"avx512vbmi2", 7, 0, C, 6, kZmm},
    X86Feature{"gfni", 7, 0, C, 8, 0},
    X86Feature{"avx512vnni", 7, 0, C, 11, kZmm},
    X86Feature{"avx512bitalg", 7, 0, C, 12, kZmm},
    X86Feature{"avx512vpopcntdq", 7, 0, C, 14, kZmm},
    X86Feature{"avx512fp16", 7, 0, D, 23, kZmm},
    X86Feature{"amx-bf16", 7, 0, D, 22, kTmm},
    X86Feature{"amx-tile", 7, 0, D, 24, kTmm},
    X86Feature{"amx-int8", 7, 0, D, 25, kTmm},
    X86Feature{"avxvnni", 7, 1, A, 4, kYmm},
    X86Feature{"avx512bf16", 7, 1, A, 5, kZmm},
    X86Feature{"avxifma", 7, 1, A, 23, kYmm},
    X86Feature{"avxvnniint8", 7, 1, D, 4, kYmm},
    X86Feature{"avxneconvert", 7, 1, D, 5, kYmm},
    X86Feature{"avxvnniint16", 7, 1, D, 10, kYmm},
    X86Feature{"avx10.1", 7, 1, D, 19, kZmm},
    X86Feature{"egpr", 7, 1, D, 21, kApx},
    X86Feature{"lzcnt", kExtended, 0, C, 5, 0},
    X86Feature{"sse4a", kExtended, 0, C, 6, 0},
    X86Feature{"xop", kExtended, 0, C, 11, kYmm},
    X86Feature{"fma4", kExtended, 0, C, 16, kYmm},
    X86Feature{"tbm", kExtended, 0, C, 21, 0}};

struct ArmFeature {
  std::string_view name;
  /// 1 for AT_HWCAP, and 2 for AT_HWCAP2.
  unsigned word;
  unsigned bit;
};

constexpr std::array kArmFeatures{
    ArmFeature{"fullfp16", 1, 10}, ArmFeature{"rdm", 1, 12},
    ArmFeature{"sha2", 1, 6},      ArmFeature{"sha3", 1, 17},
    ArmFeature{"dotprod", 1, 20},  ArmFeature{"sve", 1, 22},
    ArmFeature{"fp16fml", 1, 23},  ArmFeature{"sve2", 2, 1},
    ArmFeature{"i8mm", 2, 13},     ArmFeature{"bf16", 2, 14}};

template <typename Feature, size_t N>
const Feature *find(const std::array<Feature, N> &table,
                    std::string_view name) {
  auto found = std::ranges::find(table, name, &Feature::name);
  return found == table.end() ? nullptr : &*found;
}

#ifdef __x86_64__

bool isReported(const X86Feature &feature) {
  std::array<unsigned, 4> words{};
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[A], &words[B],
                           &words[C], &words[D]) != 0 &&
         (words[feature.where] >> feature.bit & 1) != 0;
}

/// Linux lets a process use matrix registers once it has asked.
bool mayUseMatrices() {
  constexpr int request = 0x1023, tileData = 18;
  static const bool granted = syscall(SYS_arch_prctl, request, tileData) == 0;
  return granted;
}

bool isPresent(std::string_view name) {
  static const unsigned saved = [] {
    unsigned low = 0, high = 0;
    if (isReported({"osxsave", 1, 0, C, 27, 0}))
      asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
  }();
  const X86Feature *feature = find(kX86Features, name);
  return feature != nullptr && isReported(*feature) &&
         (saved & feature->state) == feature->state &&
         (feature->state != kTmm || mayUseMatrices());
}

#else

bool isPresent(std::string_view name) {
  const ArmFeature *feature = find(kArmFeatures, name);
  return feature != nullptr &&
         (getauxval(feature->word == 1 ? AT_HWCAP : AT_HWCAP2) >> feature->bit &
          1) != 0;
}

#endif

} // namespace

bool isCheckable(Architecture architecture, std::string_view name) {
  return architecture == Architecture::X86
             ? find(kX86Features, name) != nullptr
             : find(kArmFeatures, name) != nullptr;
}

std::string findMissing(std::string_view features) {
  std::string missing;
  while (!features.empty()) {
    std::string_view name = features.substr(0, features.find(','));
    features.remove_prefix(std::min(name.size() + 1, features.size()));
    if (!isPresent(name))
      missing.append(missing.empty() ? "" : ", ").append(name);
  }
  return missing;
}

} // namespace fractile::runtime::os
