//===- SharedMemory.cpp - L2 and HBM, which all cores share ---------------===//

#include "runtime/cube/timing/SharedMemory.h"

#include "runtime/cube/isa/Lattice.h"

#include <algorithm>
#include <utility>

namespace fractile::runtime::cube {

constexpr int64_t kPageLines = 1 << 12;
constexpr int64_t kEpochLines = 1 << 9;
/// Buffers lie this far apart, each with room before its first element.
constexpr int64_t kBufferPitch = int64_t{1} << 44;

SharedMemory::Transfer SharedMemory::describe(const Region &region) {
  Window window = region.window;
  int64_t buffer =
      buffers.try_emplace(window.base, buffers.size() + 1).first->second;
  int64_t address = buffer * kBufferPitch + std::exchange(window.offset, 0);
  for (Run &run : window.runs) {
    address += run.first / run.block * run.stride;
    run.first %= run.block;
  }
  const auto &[a, b] = window.runs;
  auto [entry, isNew] = shapeNumbers.try_emplace(
      {a.first, a.step, a.stride, a.block, a.inner, b.first, b.step, b.stride,
       b.block, b.inner, region.rows, region.columns, window.elementBytes()},
      shapes.size());
  if (!isNew)
    return {entry->second, address};

  Ranges pieces;
  Lattice({window, region.rows, region.columns})
      .forEachPiece([&](int64_t offset, int64_t bytes) {
        pieces.emplace_back(offset, offset + bytes);
      });
  std::ranges::sort(pieces);
  // A gap that is shorter than a line spares none.
  Ranges &ranges = shapes.emplace_back();
  for (auto [first, end] : pieces)
    if (!ranges.empty() && first < ranges.back().second + kLineBytes)
      ranges.back().second = std::max(ranges.back().second, end);
    else
      ranges.emplace_back(first, end);
  return {entry->second, address};
}

SharedMemory::Line &SharedMemory::lineAt(int64_t number) {
  auto &[page, lines] = lastPage;
  if (std::exchange(page, number / kPageLines) != number / kPageLines)
    lines = pages.try_emplace(page, kPageLines).first->second.data();
  return lines[static_cast<uint64_t>(number) % kPageLines];
}

double SharedMemory::useHbm(int64_t lines, double start) {
  moved += lines;
  hbmFree = std::max(hbmFree, start) + static_cast<double>(lines) * lineCycles;
  return hbmFree;
}

double SharedMemory::access(Transfer transfer, bool writes, double start) {
  if (epochs.back().lines >= kEpochLines)
    epochs.emplace_back();
  Epoch &now = epochs.back();
  auto epoch = static_cast<uint32_t>(oldest + epochs.size() - 1);
  double ready = start;
  int64_t added = 0;
  for (auto [first, end] : shapes[transfer.shape])
    for (int64_t number = (transfer.address + first) / kLineBytes;
         number * kLineBytes < transfer.address + end; ++number) {
      Line &line = lineAt(number);
      if (line.epoch >= oldest) {
        Epoch &before = epochs[line.epoch - oldest];
        --before.lines;
        before.dirty -= line.isDirty;
        ready = std::max<double>(ready, line.arrival);
      } else {
        ++added;
        line.isDirty = 0;
        if (!writes)
          ready = useHbm(1, start);
        line.arrival = writes ? 0 : static_cast<float>(ready);
      }
      line.epoch = epoch;
      line.isDirty |= writes ? 1 : 0;
      ++now.lines;
      now.dirty += line.isDirty;
    }
  for (held += added; held > capacity && epochs.size() > 1;
       epochs.pop_front(), ++oldest) {
    held -= epochs.front().lines;
    owed += epochs.front().dirty;
  }
  // Each line that comes in waits for one to leave.
  if (int64_t due = std::min(owed, added); due > 0) {
    owed -= due;
    ready = std::max(ready, useHbm(due, start));
  }
  return ready;
}

} // namespace fractile::runtime::cube
