//===- Footprint.cpp - The memory that each instruction uses --------------===//

#include "runtime/cube/Footprint.h"

#include "runtime/cube/isa/Fault.h"

#include <utility>

namespace fractile::runtime::cube {

using Use = Checker::Use;

BySpace<int64_t> Footprint::endCore() {
  std::ranges::transform(peak, used, peak.begin(), std::ranges::max);
  return std::exchange(used, {});
}

void Footprint::requireSizes(Space space, int64_t rows, int64_t columns) const {
  if (rows < 0 || columns < 0)
    throw Fault{site, fmt::format("a negative size is out of range in {}",
                                  kSpaceNames[space])};
}

void Footprint::requireInTile(const Window &window, size_t axis, int64_t first,
                              int64_t count) const {
  if (first < 0 || count > window.extra[axis] - first)
    throw Fault{site, fmt::format("indices {} to {} are out of range for a "
                                  "{} x {} tile in {}",
                                  first, first + count - 1, window.extra[0],
                                  window.extra[1], kSpaceNames[window.space])};
}

void Footprint::occupy(Space space, int64_t offset, int64_t bytes) {
  if (offset < 0 || offset + bytes > chip.bytes[space])
    throw Fault{site,
                fmt::format("bytes {} to {} are out of range for {}", offset,
                            offset + bytes - 1, kSpaceNames[space])};
  used[space] = std::max(used[space], offset + bytes);
}

void Footprint::use(const Region &region, Use how, bool mustBeWritten) {
  const Window &window = region.window;
  requireSizes(window.space, region.rows, region.columns);
  if (region.rows == 0 || region.columns == 0)
    return;
  if (window.space != Space::GM) {
    requireInTile(window, 0, window.runs[0].first, region.rows);
    requireInTile(window, 1, window.runs[1].first, region.columns);
    occupy(window.space, window.offset,
           bytesOf({window, window.extra[0], window.extra[1]}));
  }
  if (checker != nullptr)
    checker->touch(region, how, mustBeWritten);
}

void Footprint::use(const Rows &buffer, int64_t rows, int64_t columns, Use how,
                    bool mustBeWritten) {
  if (!buffer || buffer.isNumber())
    return;
  requireSizes(buffer.space, rows, columns);
  if (rows == 0 || columns == 0)
    return;
  Window window = buffer.window();
  int64_t size = buffer.rows * buffer.columns;
  if (buffer.steps == std::array<int64_t, 2>{buffer.columns, 1} &&
      buffer.first == 0) {
    requireInTile(window, 0, 0, rows);
    requireInTile(window, 1, 0, columns);
  }
  // No instruction takes more elements than the memory has bytes.
  int64_t most = chip.bytes[buffer.space];
  int64_t down = (std::min(rows, most) - 1) * buffer.steps[0];
  int64_t across = (std::min(columns, most) - 1) * buffer.steps[1];
  if (std::max(rows, columns) > most ||
      buffer.first <
          -std::min<int64_t>(down, 0) - std::min<int64_t>(across, 0) ||
      buffer.first >=
          size - std::max<int64_t>(down, 0) - std::max<int64_t>(across, 0))
    throw Fault{site, fmt::format("a {} x {} window at element {} is out of "
                                  "range for a {} x {} tile in {}",
                                  rows, columns, buffer.first, buffer.rows,
                                  buffer.columns, kSpaceNames[buffer.space])};
  occupy(buffer.space, buffer.offset, size * window.elementBytes());
  if (checker != nullptr)
    checker->touch({window, buffer.steps[0] == 0 ? 1 : rows,
                    buffer.steps[1] == 0 ? 1 : columns},
                   how, mustBeWritten);
}

void Footprint::add(const Copy &copy) {
  use(readOf(copy), Use::Read, true);
  use(copy.scales, 1, copy.columns, Use::Read, true);
  use(copy.offsets, 1, copy.columns, Use::Read, true);
  use(whole(copy.dest, copy.rows, copy.columns),
      copy.adds != 0 ? Use::Add : Use::Write, copy.adds != 0);
}

void Footprint::add(const Unfold &unfold) {
  constexpr int64_t most = 1 << 30;
  auto require = [&](int64_t least, std::initializer_list<int64_t> fields) {
    for (int64_t field : fields)
      if (field < least || field > most)
        throw Fault{site,
                    fmt::format("{} is out of range for an unfold", field)};
  };
  require(1, {unfold.across, unfold.steps[0], unfold.steps[1]});
  require(0, {unfold.firstPixel, unfold.pixels, unfold.channels,
              unfold.sizes[0], unfold.sizes[1]});
  require(-most, {unfold.corner[0], unfold.corner[1]});
  use(readOf(unfold), Use::Read, true);
  use(writeOf(unfold), Use::Write, false);
}

void Footprint::add(const Fill &fill) {
  use(whole(fill.dest, fill.rows, fill.columns), Use::Write, false);
}

void Footprint::add(const Iota &iota) {
  use(iota.dest, iota.rows, iota.columns, Use::Write, false);
}

void Footprint::add(const Apply &apply) {
  for (const Rows &input : apply.inputs)
    use(input, apply.rows, apply.columns, Use::Read, true);
  use(apply.dest, apply.rows, apply.columns, Use::Write, false);
}

void Footprint::add(const Reduce &reduce) {
  use(reduce.source, reduce.rows, reduce.columns, Use::Read, true);
  use(reduce.acc, reduce.axis == 0 ? 1 : reduce.rows,
      reduce.axis == 1 ? 1 : reduce.columns, Use::Write, reduce.sets == 0);
}

void Footprint::add(const Mmad &mmad) {
  Region sums = whole(mmad.acc, mmad.m, mmad.n);
  bool isWide = sums.rows * sums.columns >=
                kSelfOrderingFractals * kFractalRows * kFractalRows;
  use(whole(mmad.lhs, mmad.m, mmad.k), Use::Read, true);
  use(whole(mmad.rhs, mmad.k, mmad.n), Use::Read, true);
  if (mmad.accumulates == 0)
    use(mmad.bias, 1, mmad.n, Use::Read, true);
  use(sums, isWide ? Use::WideMmad : Use::Write, mmad.accumulates != 0);
}

} // namespace fractile::runtime::cube
