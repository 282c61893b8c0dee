//===- Profile.h - What the cycle model found -------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_PROFILE_H
#define FRACTILE_RUNTIME_CUBE_TIMING_PROFILE_H

#include "runtime/cube/isa/Chip.h"
#include "runtime/launch/Launch.h"

#include <map>
#include <string>
#include <vector>

namespace fractile::runtime::cube {

/// All times are in cycles.
struct Profile : Report {
  /// The instructions of one kind at one source line.
  struct Line {
    std::string file;
    int64_t line;
    Unit unit;
    Pipe pipe;
    std::string what;
    double busy = 0;
    int64_t bytes = 0;
  };

  /// One instruction on the timeline. A summary stands for all that a pipe did
  /// in a stretch of time: it lasts as long as the pipe was busy there.
  struct Span {
    int64_t core;
    /// Its entry in `lines`.
    uint32_t line;
    bool isSummary;
    double start;
    double end;
  };

  struct Phase {
    double start;
    double end = 0;
    /// The cores that did anything, and their entries in `lines`.
    int64_t cubeCores = 0;
    int64_t vectorCores = 0;
    std::vector<uint32_t> lines = {};
  };

  const Chip *chip = nullptr;
  /// The end of the timeline, and the part of it spent launching.
  double cycles = 0;
  double launchCycles = 0;
  int64_t hbmBytes = 0;
  /// What the multiplications would take one cube core at its peak.
  double cyclesAtPeak = 0;
  BySpace<int64_t> peakBytes{};
  /// The cores of each kind on which each pipe did anything.
  std::map<std::pair<Unit, Pipe>, int64_t> activeCores;
  std::vector<Line> lines;
  std::vector<Phase> phases;
  /// They cover the whole run of every core.
  std::vector<Span> spans;
};

/// Null unless the run was on the cube, and asked for one.
inline const Profile *profileOf(const Outcome &outcome) {
  return dynamic_cast<const Profile *>(outcome.report.get());
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_PROFILE_H
