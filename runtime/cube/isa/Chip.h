//===- Chip.h - The emulated chips, as data ---------------------*- C++ -*-===//
//
// docs/cube.md gives the sources of these figures, and marks those assumed.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_CUBE_ISA_CHIP_H
#define FRACTILE_RUNTIME_CUBE_ISA_CHIP_H

#include "runtime/cube/isa/Parts.h"

namespace fractile::runtime::cube {

struct Chip {
  std::string_view name;
  int64_t cubeCores;
  int64_t vectorCores;
  double hertz;
  /// The bytes of each buffer of one core. For GM, those of the shared L2.
  BySpace<int64_t> bytes;
  /// The nominal rate.
  double hbmBytesPerSecond;
  /// Bytes a cycle on one core, by source and destination; 0 without a path.
  BySpace<BySpace<double>> rates;
  /// From GM, when the copy also turns ND into NZ.
  double convertingRate;
  /// Whether each cube unit shares a core, with its pipes and flags, with one
  /// vector unit.
  bool isOneCore = false;
  /// From one pipe to another.
  int64_t flagIds = kFlagIds;
  /// Whether `mmad` takes fp32 and bf16, and whether it takes s8 by u8.
  bool takesEveryFloat = true;
  bool takesEverySign = true;

  /// Without it, sums leave L0C through UB.
  bool hasFixpipe() const { return rates[Space::L0C][Space::GM] > 0; }

  /// The bytes a cycle at which a product reaches GM.
  double drainRate() const {
    return rates[hasFixpipe() ? Space::L0C : Space::UB][Space::GM];
  }

  /// The vector units beside each cube unit.
  int64_t halves() const { return vectorCores / cubeCores; }

  int64_t cores(Unit unit) const {
    return unit == Unit::Vector ? vectorCores : cubeCores;
  }

  /// What a stream of reads achieves: 1.3 of the 910B's 1.6 TB/s.
  constexpr double hbmBytesPerCycle() const {
    return hbmBytesPerSecond * (1.3 / 1.6) / hertz;
  }
};

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;

namespace chips {
using enum Space;

struct Path {
  Space from;
  Space to;
  double rate;
};

constexpr BySpace<BySpace<double>> paths(std::initializer_list<Path> list) {
  BySpace<BySpace<double>> rates{};
  for (const Path &path : list)
    rates[path.from][path.to] = path.rate;
  return rates;
}

// clang-format off
inline constexpr std::array kChips{
  Chip{.name = "910b", .cubeCores = 24, .vectorCores = 48, .hertz = 1.8e9,
       .bytes = bySpace<int64_t>({{GM, 192 * kMiB}, {L1, 512 * kKiB}, {L0A, 64 * kKiB}, {L0B, 64 * kKiB},
                                  {L0C, 128 * kKiB}, {UB, 192 * kKiB}, {BT, kKiB}, {FB, 7 * kKiB}}),
       .hbmBytesPerSecond = 1.6e12,
       .rates = paths({{GM, L1, 156}, {GM, L0A, 130}, {GM, L0B, 130}, {GM, UB, 108}, {GM, BT, 108}, {GM, FB, 108},
                       {L1, L0A, 256}, {L1, L0B, 128},
                       {L0C, GM, 114}, {L0C, L1, 256},
                       {UB, GM, 64}, {UB, UB, 256}}),
       .convertingRate = 119},
  Chip{.name = "950", .cubeCores = 32, .vectorCores = 64, .hertz = 1.65e9,
       .bytes = bySpace<int64_t>({{GM, 128 * kMiB}, {L1, 512 * kKiB}, {L0A, 64 * kKiB}, {L0B, 64 * kKiB},
                                  {L0C, 256 * kKiB}, {UB, 248 * kKiB}, {BT, kKiB}, {FB, 7 * kKiB}}),
       .hbmBytesPerSecond = 1.4 * 0x1p40,
       .rates = paths({{GM, L1, 121}, {GM, L0A, 130}, {GM, L0B, 130}, {GM, UB, 61}, {GM, BT, 61}, {GM, FB, 61},
                       {L1, L0A, 256}, {L1, L0B, 256},
                       {L0C, GM, 93}, {L0C, L1, 256}, {L0C, UB, 128},
                       {UB, GM, 47}, {UB, L1, 128}, {UB, UB, 256}}),
       .convertingRate = 121},
  Chip{.name = "910", .cubeCores = 32, .vectorCores = 32, .hertz = 1e9,
       .bytes = bySpace<int64_t>({{GM, 32 * kMiB}, {L1, kMiB}, {L0A, 64 * kKiB}, {L0B, 64 * kKiB},
                                  {L0C, 256 * kKiB}, {UB, 256 * kKiB}}),
       .hbmBytesPerSecond = 1.2e12,
       .rates = paths({{GM, L1, 156}, {GM, L0A, 130}, {GM, L0B, 130}, {GM, UB, 108},
                       {L1, L0A, 256}, {L1, L0B, 128}, {L1, UB, 128},
                       {L0C, UB, 256},
                       {UB, GM, 64}, {UB, L1, 128}, {UB, L0C, 256}, {UB, UB, 256}}),
       .convertingRate = 119,
       .isOneCore = true, .flagIds = 4, .takesEveryFloat = false, .takesEverySign = false},
};
// clang-format on
} // namespace chips

using chips::kChips;

/// The chip of the target "cube" or "cube:<name>", or null.
constexpr const Chip *findChip(std::string_view target) {
  constexpr std::string_view prefix = "cube:";
  for (const Chip &chip : kChips)
    if (target == "cube" || (target.starts_with(prefix) &&
                             target.substr(prefix.size()) == chip.name))
      return &chip;
  return nullptr;
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_ISA_CHIP_H
