//===- Features.cpp - Asks the CPU what it can run, without LLVM ----------===//

#include "runtime/export/Features.h"

#include <array>
#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace fractile::runtime {
namespace {

#ifdef __x86_64__

enum Register { A, B, C, D };

struct Feature {
  std::string_view name;
  unsigned leaf;
  unsigned subleaf;
  Register where;
  unsigned bit;
  /// The registers that the system must save for it, as bits of XCR0.
  unsigned state;
};

constexpr unsigned kExtended = 0x80000001;
constexpr unsigned kYmm = 0x6, kZmm = 0xe6, kApx = 1 << 19;

constexpr std::array kFeatures{Feature{"sse3", 1, 0, C, 0, 0},
                               Feature{"ssse3", 1, 0, C, 9, 0},
                               Feature{"fma", 1, 0, C, 12, kYmm},
                               Feature{"sse4.1", 1, 0, C, 19, 0},
                               Feature{"sse4.2", 1, 0, C, 20, 0},
                               Feature{"movbe", 1, 0, C, 22, 0},
                               Feature{"popcnt", 1, 0, C, 23, 0},
                               Feature{"avx", 1, 0, C, 28, kYmm},
                               Feature{"f16c", 1, 0, C, 29, kYmm},
                               Feature{"bmi", 7, 0, B, 3, 0},
                               Feature{"avx2", 7, 0, B, 5, kYmm},
                               Feature{"bmi2", 7, 0, B, 8, 0},
                               Feature{"avx512f", 7, 0, B, 16, kZmm},
                               Feature{"avx512dq", 7, 0, B, 17, kZmm},
                               Feature{"avx512ifma", 7, 0, B, 21, kZmm},
                               Feature{"avx512cd", 7, 0, B, 28, kZmm},
                               Feature{"avx512bw", 7, 0, B, 30, kZmm},
                               Feature{"avx512vl", 7, 0, B, 31, kZmm},
                               Feature{"avx512vbmi", 7, 0, C, 1, kZmm},
                               Feature{"avx512vbmi2", 7, 0, C, 6, kZmm},
                               Feature{"gfni", 7, 0, C, 8, 0},
                               Feature{"avx512vnni", 7, 0, C, 11, kZmm},
                               Feature{"avx512bitalg", 7, 0, C, 12, kZmm},
                               Feature{"avx512vpopcntdq", 7, 0, C, 14, kZmm},
                               Feature{"avx512fp16", 7, 0, D, 23, kZmm},
                               Feature{"avxvnni", 7, 1, A, 4, kYmm},
                               Feature{"avx512bf16", 7, 1, A, 5, kZmm},
                               Feature{"avxifma", 7, 1, A, 23, kYmm},
                               Feature{"avxvnniint8", 7, 1, D, 4, kYmm},
                               Feature{"avxneconvert", 7, 1, D, 5, kYmm},
                               Feature{"avxvnniint16", 7, 1, D, 10, kYmm},
                               Feature{"avx10.1", 7, 1, D, 19, kZmm},
                               Feature{"egpr", 7, 1, D, 21, kApx},
                               Feature{"lzcnt", kExtended, 0, C, 5, 0},
                               Feature{"sse4a", kExtended, 0, C, 6, 0},
                               Feature{"xop", kExtended, 0, C, 11, kYmm},
                               Feature{"fma4", kExtended, 0, C, 16, kYmm},
                               Feature{"tbm", kExtended, 0, C, 21, 0}};

bool isReported(const Feature &feature) {
  std::array<unsigned, 4> words{};
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[A], &words[B],
                           &words[C], &words[D]) != 0 &&
         (words[feature.where] >> feature.bit & 1) != 0;
}

bool isPresent(const Feature &feature) {
  static const unsigned saved = [] {
    unsigned low = 0, high = 0;
    if (isReported({"osxsave", 1, 0, C, 27, 0}))
      asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
  }();
  return isReported(feature) && (saved & feature.state) == feature.state;
}

#else

struct Feature {
  std::string_view name;
  unsigned long word;
  unsigned bit;
};

constexpr std::array kFeatures{
    Feature{"fullfp16", AT_HWCAP, 10}, Feature{"rdm", AT_HWCAP, 12},
    Feature{"sha3", AT_HWCAP, 17},     Feature{"dotprod", AT_HWCAP, 20},
    Feature{"sve", AT_HWCAP, 22},      Feature{"fp16fml", AT_HWCAP, 23},
    Feature{"sve2", AT_HWCAP2, 1},     Feature{"i8mm", AT_HWCAP2, 13},
    Feature{"bf16", AT_HWCAP2, 14}};

bool isPresent(const Feature &feature) {
  return (getauxval(feature.word) >> feature.bit & 1) != 0;
}

#endif

} // namespace

std::string findMissing(std::string_view features) {
  std::string wanted = "," + std::string(features);
  std::string missing;
  for (const Feature &feature : kFeatures)
    if (std::string name(feature.name);
        wanted.find("," + name + ",") != std::string::npos &&
        !isPresent(feature))
      missing += (missing.empty() ? "" : ", ") + name;
  return missing;
}

} // namespace fractile::runtime
