//===- SpanLog.h - What each pipe did when, in bounded space ----*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_TIMING_SPANLOG_H
#define FRACTILE_RUNTIME_CUBE_TIMING_SPANLOG_H

#include "runtime/cube/timing/Profile.h"

namespace fractile::runtime::cube {

/// Keeps every instruction while there are few. After that it keeps those of
/// the first block alone, and then none, and gives summaries for the rest.
class SpanLog {
public:
  explicit SpanLog(const Chip &chip);

  void add(Core core, Pipe pipe, uint32_t line, double start, double end);

  /// Sets the profile's spans and active cores.
  void finish(Profile &profile);

private:
  struct Bin {
    double busy = 0;
    /// The line of its longest instruction, and that one's cycles.
    uint32_t line = 0;
    float longest = 0;
  };

  bool isKept(Core core) const;
  void widenBins();

  int64_t cubeCores;
  /// The blocks whose instructions are all kept.
  int64_t keptBlocks;
  std::vector<std::pair<Core, Profile::Span>> kept;
  /// By core, cube cores first, and then by pipe.
  std::vector<ByPipe<std::vector<Bin>>> bins;
  double binCycles = 64;
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_TIMING_SPANLOG_H
