//===- Workspace.h - Memory for packs, local tiles and results --*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_WORKSPACE_H
#define FRACTILE_RUNTIME_WORKSPACE_H

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

namespace fractile::runtime {

struct Free {
  void operator()(void *memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<std::byte, Free>;

/// Memory aligned to `kAlignment`, or null.
Memory allocate(int64_t bytes);

/// One thread's scratch memory. It is kept between calls, since fresh pages
/// cost more than a small matmul.
class Workspace {
public:
  static Workspace &ofThisThread();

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
    Memory memory;
    int64_t bytes;
    bool busy;
  };
  std::vector<Block> blocks;
  int64_t held = 0;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_WORKSPACE_H
