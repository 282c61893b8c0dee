//===- Chip.h - The emulated chips, as data ---------------------*- C++ -*-===//
//
// docs/cube.md gives the sources of these figures, and marks those assumed.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_CUBE_CHIP_H
#define FRACTILE_RUNTIME_CUBE_CHIP_H

#include <array>
#include <cstdint>
#include <string_view>

namespace fractile::runtime::cube {

enum class Space : int64_t { GM, L1, L0A, L0B, L0C, UB, BT, FB };
enum class Pipe : int64_t { S, M, V, MTE1, MTE2, MTE3, FIX };
enum class Unit : int64_t { Cube, Vector };

inline constexpr size_t kSpaces = 8;
inline constexpr size_t kPipes = 7;

/// An array with an element for each value of an enum.
template <typename Enum, typename T, size_t Size>
struct EnumArray : std::array<T, Size> {
  constexpr T &operator[](Enum key) {
    return this->data()[static_cast<size_t>(key)];
  }
  constexpr const T &operator[](Enum key) const {
    return this->data()[static_cast<size_t>(key)];
  }
};
template <typename T>
using BySpace = EnumArray<Space, T, kSpaces>;
template <typename T>
using ByPipe = EnumArray<Pipe, T, kPipes>;

inline constexpr BySpace<std::string_view> kSpaceNames{
    {"GM", "L1", "L0A", "L0B", "L0C", "UB", "BT", "FB"}};
inline constexpr ByPipe<std::string_view> kPipeNames{
    {"S", "M", "V", "MTE1", "MTE2", "MTE3", "FIX"}};

/// A fractal has 16 rows. Those of an input are 32 bytes, as is a block of UB.
inline constexpr int64_t kFractalRows = 16;
inline constexpr int64_t kBlockBytes = 32;

/// The flags from one pipe to another.
inline constexpr int64_t kFlagIds = 8;

/// An `mmad` of this many fractals may follow another on its accumulator
/// without a barrier.
inline constexpr int64_t kSelfOrderingFractals = 10;

struct Chip {
  std::string_view name;
  int64_t cubeCores;
  int64_t vectorCores;
  double hertz;
  /// The bytes of each buffer of one core. For GM, those of the shared L2.
  BySpace<int64_t> bytes;
  double hbmBytesPerSecond;
  /// Bytes a cycle on one core, by source and destination; 0 without a path.
  BySpace<BySpace<double>> rates;
  /// From GM, when the copy also turns ND into NZ.
  double convertingRate;

  int64_t cores(Unit unit) const {
    return unit == Unit::Cube ? cubeCores : vectorCores;
  }
};

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;

// clang-format off
inline constexpr std::array kChips{
  Chip{"910b", 24, 48, 1.8e9,
       {{192 * kMiB, 512 * kKiB, 64 * kKiB, 64 * kKiB, 128 * kKiB, 192 * kKiB, kKiB, 7 * kKiB}}, 1.6e12,
       // To:  GM   L1   L0A  L0B  L0C  UB   BT   FB
       {{{  {{0,   156, 130, 130, 0,   108, 108, 108}}, // From GM
           {{0,   0,   256, 128, 0,   0}},      // L1
           {}, {},                              // L0A, L0B
           {{114, 256, 0,   0,   0,   0}},      // L0C
           {{64,  0,   0,   0,   0,   256}}  }}}, // UB
       119},
  Chip{"950", 32, 64, 1.65e9,
       {{128 * kMiB, 512 * kKiB, 64 * kKiB, 64 * kKiB, 256 * kKiB, 248 * kKiB, kKiB, 7 * kKiB}}, 1.4 * 0x1p40,
       {{{  {{0,   121, 130, 130, 0,   61,  61,  61}},
           {{0,   0,   256, 256, 0,   0}},
           {}, {},
           {{93,  256, 0,   0,   0,   128}},
           {{47,  128, 0,   0,   0,   256}}  }}},
       121},
};
// clang-format on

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

#endif // FRACTILE_RUNTIME_CUBE_CHIP_H
