//===- ScalarUnit.h - Counts, and deals work to the cores -------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_SCALAR_SCALARUNIT_H
#define FRACTILE_RUNTIME_CUBE_SCALAR_SCALARUNIT_H

#include "runtime/cube/isa/Instructions.h"

#include <span>
#include <vector>

namespace fractile::runtime::cube {

/// What a kernel's own index arithmetic cannot do, since it has no variables.
/// On a chip this is the host's tiling code, and each core's scalar pipe.
/// Methods throw `Fault`.
class ScalarUnit {
public:
  using Answers = std::span<int64_t, kMostWords>;

  /// Deals the items that were enlisted.
  void beginPhase(int64_t cores);
  void beginCore(int64_t number);

  void serve(const Header &header, const Turn &turn, Answers answers);
  void serve(const Header &header, const Most &most, Answers answers);
  void serve(const Header &header, const Weigh &weigh, Answers answers);
  void serve(const Header &header, const Enlist &enlist, Answers answers);
  void serve(const Header &header, const Share &share, Answers answers);
  void serve(const Header &header, const Fetch &fetch, Answers answers);
  void serve(const Header &header, const Claim &claim, Answers answers);
  void serve(const Header &header, const Overlap &overlap, Answers answers);

private:
  struct Item {
    double cycles;
    int64_t steps;
    /// Its indices, less the zeros at their end, are here in `indices`.
    size_t first;
    size_t count;
    /// The items listed before it; once dealt, its core's steps before it.
    int64_t start;
  };

  /// What has been listed for the next phase.
  double cycles = 0;
  std::vector<Item> listed;
  std::vector<int64_t> listedIndices;

  /// Those of this phase, by core.
  std::vector<std::vector<Item>> shares{1};
  std::vector<int64_t> indices;
  size_t core = 0;

  int64_t &counter(const Header &header, int64_t id);

  std::array<std::vector<int64_t>, kMembers> counters;
  std::vector<Claim> claims;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_SCALAR_SCALARUNIT_H
