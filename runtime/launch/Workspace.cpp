//===- Workspace.cpp - Memory for packs, local tiles and results ----------===//

#include "runtime/launch/Workspace.h"

#include "runtime/abi/Abi.h"
#include "runtime/os/Pages.h"
#include "runtime/os/ThisThread.h"

#include <algorithm>

namespace fractile::runtime {

constexpr int64_t kMostKept = 32 << 20;

/// From this size a block gets a huge page to itself: a packed panel on small
/// pages collides with itself in a physically indexed L2.
constexpr int64_t kPanelBytes = 128 << 10;

static int64_t roundUp(int64_t bytes, int64_t unit) {
  return (std::max<int64_t>(bytes, 1) + unit - 1) / unit * unit;
}

static Memory allocateAligned(int64_t bytes, int64_t alignment) {
  // A system that overcommits would grant more, and kill the process later.
  if (bytes < 0 || bytes > os::physicalBytes())
    return nullptr;
  bytes = roundUp(bytes, alignment);
  Memory memory(static_cast<std::byte *>(std::aligned_alloc(alignment, bytes)));
  os::adviseHugePages(memory.get(), bytes);
  return memory;
}

Memory allocate(int64_t bytes) { return allocateAligned(bytes, kAlignment); }

static void dispose(void *workspace) {
  std::destroy_at(static_cast<Workspace *>(workspace));
  std::free(workspace);
}

Workspace &Workspace::ofThisThread(Workspace &spare) {
  static const os::ThreadSlot slot(dispose);
  if (void *own = slot.get())
    return *static_cast<Workspace *>(own);
  void *memory = std::malloc(sizeof(Workspace));
  if (memory != nullptr && slot.set(memory))
    return *new (memory) Workspace;
  std::free(memory);
  return spare;
}

Workspace::~Workspace() {
  for (Block &block : blocks())
    std::free(block.memory);
  std::free(table);
}

void Workspace::drop(Block &block) {
  std::free(block.memory);
  held -= block.bytes;
  block = table[--count];
}

void *Workspace::acquire(int64_t bytes) {
  if (bytes < 0)
    return nullptr;
  Block *best = nullptr;
  for (Block &block : blocks())
    if (!block.busy && block.bytes >= bytes &&
        (best == nullptr || block.bytes < best->bytes))
      best = &block;
  if (best != nullptr) {
    best->busy = true;
    return best->memory;
  }

  // Every idle block is too small. Dropping them keeps the total near the peak
  // that is really in use.
  for (size_t i = count; i-- > 0;)
    if (!table[i].busy)
      drop(table[i]);
  void *longer = std::realloc(table, (count + 1) * sizeof(Block));
  if (longer == nullptr)
    return nullptr;
  table = static_cast<Block *>(longer);
  int64_t unit = bytes >= kPanelBytes ? os::kHugePage : kAlignment;
  std::byte *memory = allocateAligned(bytes, unit).release();
  if (memory == nullptr)
    return nullptr;
  table[count] = {memory, roundUp(bytes, unit), true};
  held += table[count++].bytes;
  return memory;
}

void Workspace::release(void *memory) {
  for (Block &block : blocks())
    if (block.memory == memory)
      block.busy = false;
}

void Workspace::reset() {
  for (Block &block : blocks())
    block.busy = false;
  while (held > kMostKept)
    drop(*std::ranges::max_element(blocks(), {}, &Block::bytes));
}

} // namespace fractile::runtime
