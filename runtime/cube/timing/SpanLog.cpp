//===- SpanLog.cpp - What each pipe did when, in bounded space ------------===//

#include "runtime/cube/timing/SpanLog.h"

namespace fractile::runtime::cube {

/// A trace of more is too large to open.
constexpr size_t kMostSpans = 100'000;
constexpr size_t kBins = 400;

SpanLog::SpanLog(const Chip &chip)
    : cubeCores(chip.cubeCores), keptBlocks(chip.cubeCores),
      bins(chip.cubeCores + chip.vectorCores) {}

bool SpanLog::isKept(Core core) const {
  return core.number <
         keptBlocks * (core.unit == Unit::Cube ? 1 : kHalvesOfBlock);
}

void SpanLog::widenBins() {
  binCycles *= 2;
  for (ByPipe<std::vector<Bin>> &pipes : bins)
    for (std::vector<Bin> &row : pipes)
      for (size_t i = 0; i < row.size(); ++i) {
        Bin bin = std::exchange(row[i], {});
        Bin &wider = row[i / 2];
        bin.busy += wider.busy;
        wider = bin.longest > wider.longest
                    ? bin
                    : Bin{bin.busy, wider.line, wider.longest};
      }
}

void SpanLog::add(Core core, Pipe pipe, uint32_t line, double start,
                  double end) {
  if (isKept(core))
    kept.emplace_back(core,
                      Profile::Span{core.number, line, false, start, end});
  while (kept.size() > kMostSpans) {
    keptBlocks = keptBlocks > 1 ? 1 : 0;
    std::erase_if(kept,
                  [&](const auto &entry) { return !isKept(entry.first); });
  }

  while (end >= binCycles * kBins)
    widenBins();
  std::vector<Bin> &row =
      bins[core.number + (core.unit == Unit::Cube ? 0 : cubeCores)][pipe];
  row.resize(kBins);
  for (auto i = static_cast<size_t>(start / binCycles); start < end; ++i) {
    double cycles =
        std::min(end, static_cast<double>(i + 1) * binCycles) - start;
    start += cycles;
    row[i].busy += cycles;
    if (cycles > row[i].longest)
      row[i] = {row[i].busy, line, static_cast<float>(cycles)};
  }
}

void SpanLog::finish(Profile &profile) {
  for (const auto &[core, span] : kept)
    profile.spans.push_back(span);
  for (int64_t number = 0; number < std::ssize(bins); ++number) {
    Core core = number < cubeCores ? Core{Unit::Cube, number}
                                   : Core{Unit::Vector, number - cubeCores};
    for (Pipe pipe : kAllPipes) {
      const std::vector<Bin> &row = bins[number][pipe];
      if (!row.empty())
        ++profile.activeCores[{core.unit, pipe}];
      for (size_t i = 0; i < row.size() && !isKept(core); ++i) {
        double start =
            std::max(static_cast<double>(i) * binCycles, profile.launchCycles);
        if (row[i].busy > 0)
          profile.spans.push_back(
              {core.number, row[i].line, true, start, start + row[i].busy});
      }
    }
  }
}

} // namespace fractile::runtime::cube
