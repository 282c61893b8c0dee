//===- Workspace.cpp - Memory for packs, local tiles and results ----------===//

#include "runtime/Workspace.h"

#include "runtime/Abi.h"

#include <algorithm>
#include <sys/mman.h>
#include <unistd.h>

namespace fractile::runtime {

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kMostKept = 32 << 20;

/// From this size a block gets a huge page to itself: a packed panel on small
/// pages collides with itself in a physically indexed L2.
constexpr int64_t kPanelBytes = 128 << 10;

static int64_t roundUp(int64_t bytes, int64_t unit) {
  return (std::max<int64_t>(bytes, 1) + unit - 1) / unit * unit;
}

static void adviseHugePages(std::byte *memory, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  int64_t skip = -reinterpret_cast<intptr_t>(memory) & (kHugePage - 1);
  if (memory != nullptr && bytes - skip >= kHugePage)
    madvise(memory + skip, bytes - skip, MADV_HUGEPAGE);
#endif
}

static Memory allocateAligned(int64_t bytes, int64_t alignment) {
  // A system that overcommits would grant more, and kill the process later.
  static const int64_t physical =
      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes < 0 || bytes > physical)
    return nullptr;
  bytes = roundUp(bytes, alignment);
  Memory memory(static_cast<std::byte *>(std::aligned_alloc(alignment, bytes)));
  adviseHugePages(memory.get(), bytes);
  return memory;
}

Memory allocate(int64_t bytes) { return allocateAligned(bytes, kAlignment); }

Workspace &Workspace::ofThisThread() {
  thread_local Workspace workspace;
  return workspace;
}

void *Workspace::acquire(int64_t bytes) {
  if (bytes < 0)
    return nullptr;
  Block *best = nullptr;
  for (Block &block : blocks)
    if (!block.busy && block.bytes >= bytes &&
        (best == nullptr || block.bytes < best->bytes))
      best = &block;
  if (best != nullptr) {
    best->busy = true;
    return best->memory.get();
  }

  // Every idle block is too small. Dropping them keeps the total near the peak
  // that is really in use.
  std::erase_if(blocks, [&](const Block &block) {
    held -= block.busy ? 0 : block.bytes;
    return !block.busy;
  });
  int64_t unit = bytes >= kPanelBytes ? kHugePage : kAlignment;
  Memory memory = allocateAligned(bytes, unit);
  if (!memory)
    return nullptr;
  blocks.push_back({std::move(memory), roundUp(bytes, unit), true});
  held += blocks.back().bytes;
  return blocks.back().memory.get();
}

void Workspace::release(void *memory) {
  for (Block &block : blocks)
    if (block.memory.get() == memory)
      block.busy = false;
}

void Workspace::reset() {
  for (Block &block : blocks)
    block.busy = false;
  while (held > kMostKept) {
    auto largest = std::ranges::max_element(blocks, {}, &Block::bytes);
    held -= largest->bytes;
    blocks.erase(largest);
  }
}

} // namespace fractile::runtime
