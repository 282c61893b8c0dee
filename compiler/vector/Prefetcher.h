//===- Prefetcher.h - Spreads prefetches over a computation -----*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_PREFETCHER_H
#define FRACTILE_COMPILER_VECTOR_PREFETCHER_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

inline constexpr int64_t kLineBytes = 64;

enum class CacheLevel { L1, L2 };

/// Prefetches a line at each multiple of the line size below `bytes`.
void prefetchLines(VectorBuilder &builder, mlir::Value start, int64_t bytes,
                   CacheLevel level);

/// Brings matrices into L2 a few cache lines at a time. All at once, they would
/// fill the buffers that the micro-kernel's own loads wait in.
class Prefetcher {
public:
  /// Plans to fetch `tiles`, which have static shapes, in `turns` turns.
  Prefetcher(VectorBuilder &builder, mlir::ValueRange tiles, int64_t turns);

  bool isIdle() const { return streams.empty(); }

  /// Builds the prefetches of one turn. Turns past the end fetch nothing new.
  void takeTurn(const LinearForm &turn);

private:
  /// A matrix whose rows are contiguous.
  struct Stream {
    Access access;
    int64_t turnsPerRow;
    int64_t rowsPerTurn;
    int64_t linesPerTurn;
  };

  VectorBuilder &builder;
  llvm::SmallVector<Stream, 3> streams;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_PREFETCHER_H
