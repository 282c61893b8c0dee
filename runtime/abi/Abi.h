//===- Abi.h - What generated code and the runtime agree on -----*- C++ -*-===//
//
// A compiled kernel is one function that takes a context and its arguments and
// returns a status. It reaches the runtime only through the context's table, so
// no host address is baked into it.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_ABI_ABI_H
#define FRACTILE_RUNTIME_ABI_ABI_H

#include "runtime/abi/DTypes.h"

namespace fractile::runtime {

inline constexpr int kMaxRank = 16;

/// The alignment of all memory that the runtime hands out.
inline constexpr int64_t kAlignment = 64;

enum class Status : int32_t {
  Ok,
  BadArgument,
  BadIndex,
  BadShape,
  NoMemory,
  WrongHost,
  CubeFault,
  Interrupted
};

/// A tensor in the caller's memory. Strides are in bytes; along a blocked axis
/// the stride is that between blocks.
struct Argument {
  void *data;
  DType dtype;
  int32_t rank;
  bool writable;
  std::array<int64_t, kMaxRank> sizes;
  std::array<int64_t, kMaxRank> strides;
};

/// A grid of independent work, with costs in cycles; see `cpu.parallel`.
struct Grid {
  int64_t rows;
  int64_t columns;
  int64_t cellCost;
  int64_t rowCost;
  int64_t columnCost;
  /// Nonzero if a cell holds a grid of its own.
  int64_t nested;
};

struct Context;

using Entry = Status (*)(Context *, const Argument *);
using Task = Status (*)(Context *, const void *captures, int64_t top,
                        int64_t bottom, int64_t left, int64_t right);

struct Table {
  /// Runs `task` over a partition of `grid`.
  Status (*parallel)(Context *, Task task, const void *captures,
                     const Grid *grid);
  /// Gives this thread workspace, or null.
  void *(*acquire)(Context *, int64_t bytes);
  void (*release)(Context *, void *memory);
  /// Gives the memory of a returned tile, or null.
  void *(*result)(Context *, int64_t number, int64_t bytes,
                  const int64_t *sizes);
  /// Records an error, with the values that its message shows.
  Status (*fail)(Context *, Status status, const char *file, int32_t line,
                 const char *message, int64_t first, int64_t second);
  /// Hands an instruction to the cube emulator; see cube/isa/Instructions.h.
  Status (*issue)(Context *, void *words);
};

/// The part of a thread's state that generated code sees.
struct Context {
  const Table *table;
};

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_ABI_ABI_H
