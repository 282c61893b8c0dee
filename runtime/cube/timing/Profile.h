//===- Profile.h - What the cycle model found -------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_PROFILE_H
#define FRACTILE_RUNTIME_CUBE_TIMING_PROFILE_H

#include "runtime/cube/isa/Chip.h"
#include "runtime/launch/Launch.h"

#include <string>
#include <vector>

namespace fractile::runtime::cube {

/// All times are in cycles.
struct Profile : Report {
  /// The instructions of one kind at one source line.
  struct Line {
    std::string file;
    int64_t line;
    Pipe pipe;
    std::string what;
    double busy = 0;
    int64_t bytes = 0;
  };

  /// One instruction on the timeline.
  struct Span {
    Unit unit;
    int64_t core;
    /// Its entry in `lines`.
    int64_t line;
    double start;
    double end;
  };

  const Chip *chip = nullptr;
  /// The end of the timeline, and the part of it spent launching.
  double cycles = 0;
  double launchCycles = 0;
  int64_t hbmBytes = 0;
  BySpace<int64_t> peakBytes{};
  /// The cores on which each pipe did anything.
  ByPipe<int64_t> activeCores{};
  std::vector<Line> lines;
  /// Lower cores come first when there are too many to keep.
  std::vector<Span> spans;
  bool hasAllSpans = true;
};

/// Null unless the run was on the cube, and asked for one.
inline const Profile *profileOf(const Outcome &outcome) {
  return dynamic_cast<const Profile *>(outcome.report.get());
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_PROFILE_H
