//===- Parts.h - The memories, pipes and cores of every chip ----*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_ISA_PARTS_H
#define FRACTILE_RUNTIME_CUBE_ISA_PARTS_H

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

namespace fractile::runtime::cube {

enum class Space : int64_t {
#define FRACTILE_SPACE(Id, ...) Id,
#include "runtime/cube/isa/Spaces.def"
};

enum class Pipe : int64_t {
#define FRACTILE_PIPE(Id) Id,
#include "runtime/cube/isa/Pipes.def"
};

enum class Unit : int64_t {
#define FRACTILE_UNIT(Id) Id,
#include "runtime/cube/isa/Units.def"
};

inline constexpr std::array kAllSpaces{
#define FRACTILE_SPACE(Id, ...) Space::Id,
#include "runtime/cube/isa/Spaces.def"
};

inline constexpr std::array kAllPipes{
#define FRACTILE_PIPE(Id) Pipe::Id,
#include "runtime/cube/isa/Pipes.def"
};

inline constexpr size_t kSpaces = kAllSpaces.size();
inline constexpr size_t kPipes = kAllPipes.size();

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

/// Zero for each space that is not listed.
template <typename T>
constexpr BySpace<T>
bySpace(std::initializer_list<std::pair<Space, T>> entries) {
  BySpace<T> all{};
  for (const auto &[space, value] : entries)
    all[space] = value;
  return all;
}

struct SpaceInfo {
  /// A `Table` has a number for each column of a tile, and converts what it is
  /// given.
  enum class Holds : uint8_t { Global, Fractals, Rows, Table };

  Holds holds;
  int64_t alignment;

  constexpr bool isTable() const { return holds == Holds::Table; }
};

inline constexpr BySpace<SpaceInfo> kSpaceInfo{{{
#define FRACTILE_SPACE(Id, Kind, alignment) {SpaceInfo::Holds::Kind, alignment},
#include "runtime/cube/isa/Spaces.def"
}}};

inline constexpr BySpace<std::string_view> kSpaceNames{{
#define FRACTILE_SPACE(Id, ...) #Id,
#include "runtime/cube/isa/Spaces.def"
}};

inline constexpr ByPipe<std::string_view> kPipeNames{{
#define FRACTILE_PIPE(Id) #Id,
#include "runtime/cube/isa/Pipes.def"
}};

/// A fractal has 16 rows. Those of an input are 32 bytes, as is a block of UB.
inline constexpr int64_t kFractalRows = 16;
inline constexpr int64_t kBlockBytes = 32;

/// The most flags that any chip has from one pipe to another.
inline constexpr int64_t kFlagIds = 8;

/// The members of a block are its cube core, and then its vector cores. A core
/// that runs a program alone is member 0.
inline constexpr int64_t kHalvesOfBlock = 2;
inline constexpr size_t kMembers = 1 + kHalvesOfBlock;

/// The members that a member's cross-core flags join it to.
inline std::span<const size_t> peersOf(size_t member) {
  static constexpr std::array<size_t, kMembers> all{0, 1, 2};
  return member == 0 ? std::span(all).subspan(1) : std::span(all).first(1);
}

/// One pipe of one member.
struct Lane {
  size_t member;
  Pipe pipe;

  constexpr size_t number() const {
    return member * kPipes + static_cast<size_t>(pipe);
  }
};
inline constexpr size_t kLanes = kMembers * kPipes;

/// A core of the chip.
struct Core {
  Unit unit;
  int64_t number;

  /// A member of whatever runs the `program`th copy of a phase.
  static constexpr Core of(Unit phase, int64_t program, size_t member) {
    if (phase != Unit::Block)
      return {phase, program};
    if (member == 0)
      return {Unit::Cube, program};
    return {Unit::Vector,
            program * kHalvesOfBlock + static_cast<int64_t>(member) - 1};
  }
  auto operator<=>(const Core &) const = default;
};

/// The flags between a cube core and its vector cores, and the sets that each
/// can count. The vendor's compiler keeps two more for its barriers.
inline constexpr int64_t kCrossFlagIds = 14;
inline constexpr int64_t kMostCrossSets = 15;

/// An `mmad` of this many fractals may follow another on its accumulator
/// without a barrier.
inline constexpr int64_t kSelfOrderingFractals = 10;

/// The rows and columns that the chip moves as one in a memory.
constexpr std::array<int64_t, 2> fractalOf(Space space, int64_t elementBytes) {
  int64_t k0 = kBlockBytes / elementBytes;
  switch (space) {
  case Space::GM:
    return {1, 1};
  case Space::UB:
  case Space::BT:
  case Space::FB:
    return {1, k0};
  case Space::L0A:
    return {kFractalRows, k0};
  case Space::L0B:
    return {k0, kFractalRows};
  case Space::L1:
    // Square, so that a load may transpose.
    return {std::max(kFractalRows, k0), std::max(kFractalRows, k0)};
  case Space::L0C:
    break;
  }
  return {kFractalRows, kFractalRows};
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_ISA_PARTS_H
