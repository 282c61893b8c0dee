//===- Checker.h - Finds races and bad reads --------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_CHECK_CHECKER_H
#define FRACTILE_RUNTIME_CUBE_CHECK_CHECKER_H

#include "runtime/cube/check/Ordering.h"

#include <map>
#include <unordered_map>
#include <vector>

namespace fractile::runtime::cube {

/// Remembers who last wrote and read each block on the chip and each element of
/// GM, and holds every new access against the `Ordering`. So it finds a race
/// whichever side happened to run first. Methods throw `Fault`.
class Checker {
public:
  enum class Use : uint8_t { Read, Write, Add, WideMmad };

  Checker(const Chip &chip, Ordering &ordering);

  void beginPhase(Unit phaseUnit);
  void beginCore(int64_t number);
  void beginInstruction(const Instruction &instruction);

  /// `WideMmad` is a write that the chip orders after earlier `mmad`s.
  void touch(const Region &region, Use use, bool mustBeWritten);

private:
  /// One instruction's use of one region.
  struct Access {
    Site site;
    int64_t time;
    int64_t core;
    Lane lane;
    Use use;
  };

  /// The numbers of accesses, 0 for none. Each lane that can read a memory has
  /// an entry, and of its reads the latest is the one to finish last.
  struct Cell {
    uint32_t write = 0;
    std::array<uint32_t, kMembers> reads{};
    bool operator==(const Cell &) const = default;
  };

  Cell advance(Cell cell, Space space, uint32_t oldest,
               bool mustBeWritten) const;
  void requireOrder(uint32_t earlier, Space space) const;
  void touchOnChip(const Region &region, bool mustBeWritten);
  void touchGm(const Region &region, bool mustBeWritten);

  Ordering &ordering;
  /// Accesses are numbered from 1. Those on the chip matter until the end of
  /// their block, and those to GM until the end of their phase.
  uint32_t count = 0;
  std::vector<Access> ofCore;
  std::unordered_map<uint32_t, Access> ofPhase;
  Access current{};
  /// The first access of this phase and of this core.
  uint32_t phaseStart = 1;
  uint32_t coreStart = 1;
  Unit unit = Unit::Cube;
  /// The member whose UB the instruction uses.
  size_t owner = 0;
  /// UB's are those of each member in turn.
  BySpace<std::vector<Cell>> blocks;
  /// Some elements of GM. They share a cell as far as every access so far has
  /// treated them alike.
  struct Page {
    static constexpr int kShift = 10;

    /// So that a cell has at most 2^`most` elements.
    void refine(int most);

    int shift = kShift;
    std::vector<Cell> cells{1};
  };
  /// By buffer and element size, then by page.
  using Pages = std::unordered_map<int64_t, Page>;
  std::map<std::pair<const std::byte *, int64_t>, Pages> elements;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_CHECK_CHECKER_H
