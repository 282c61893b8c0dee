//===- Workspace.h - Memory for packs, local tiles and results --*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_LAUNCH_WORKSPACE_H
#define FRACTILE_RUNTIME_LAUNCH_WORKSPACE_H

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

namespace fractile::runtime {

struct Free {
  void operator()(void *memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<std::byte, Free>;

/// Memory aligned to `kAlignment`, or null.
Memory allocate(int64_t bytes);

/// One thread's scratch memory. It is kept between calls, since fresh pages
/// cost more than a small matmul.
///
/// It uses neither `new` nor `thread_local`: on a worker, either would end the
/// process when memory is short.
class Workspace {
public:
  /// Gives `spare` if the system cannot keep one for this thread.
  static Workspace &ofThisThread(Workspace &spare);

  Workspace() = default;
  Workspace(const Workspace &) = delete;
  Workspace &operator=(const Workspace &) = delete;
  ~Workspace();

  /// Memory aligned to `kAlignment`, or null.
  void *acquire(int64_t bytes);
  void release(void *memory);

  /// Releases all, as a failed kernel does not, and frees what is too much to
  /// keep.
  void reset();

  /// The bytes held, in use or not.
  int64_t size() const { return held; }

private:
  struct Block {
    std::byte *memory;
    int64_t bytes;
    bool busy;
  };

  std::span<Block> blocks() { return {table, count}; }
  /// Frees its memory, and moves the last block to its place.
  void drop(Block &block);

  Block *table = nullptr;
  size_t count = 0;
  int64_t held = 0;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_LAUNCH_WORKSPACE_H
