//===- Prefetcher.cpp - Spreads prefetches over a computation -------------===//

#include "compiler/vector/Prefetcher.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace fractile {

/// Beyond this the computation is too short to hide the fetch, and the
/// hardware's prefetcher does as well.
constexpr int64_t kMostLinesPerTurn = 8;

void prefetchLines(VectorBuilder &builder, Value start, int64_t bytes,
                   CacheLevel level) {
  for (int64_t offset = 0; offset < bytes; offset += kLineBytes)
    LLVM::Prefetch::create(builder, builder.offsetBy(start, offset), /*rw=*/0,
                           /*hint=*/level == CacheLevel::L1 ? 3 : 2,
                           /*cache=*/1);
}

Prefetcher::Prefetcher(VectorBuilder &builder, ValueRange tiles, int64_t turns)
    : builder(builder) {
  for (Value tile : tiles) {
    Access access = Access::of(tile);
    if (access.runAlong(1) != Access::kUnbroken)
      access.swapAxes(0, 1);
    int64_t rows = access.sizes[0].constantTerm();
    if (access.runAlong(1) != Access::kUnbroken || rows == 0)
      continue;
    // A row that starts within a line ends in one more, which matters if it is
    // short.
    int64_t lines = llvm::divideCeilSigned(
        access.sizes[1].constantTerm() * access.elementBytes(), kLineBytes);
    lines += lines < kMostLinesPerTurn ? 1 : 0;
    // A power of two keeps divisions out of each turn.
    auto turnsPerRow = static_cast<int64_t>(
        llvm::bit_floor<uint64_t>(std::clamp<int64_t>(turns / rows, 1, lines)));
    Stream stream{access, turnsPerRow, llvm::divideCeilSigned(rows, turns),
                  llvm::divideCeilSigned(lines, turnsPerRow)};
    if (stream.rowsPerTurn * stream.linesPerTurn <= kMostLinesPerTurn)
      streams.push_back(stream);
  }
}

void Prefetcher::takeTurn(const LinearForm &turn) {
  for (const auto &[access, turnsPerRow, rowsPerTurn, linesPerTurn] : streams) {
    LinearForm turns =
        builder.ceilDivide(access.sizes[0], rowsPerTurn) * turnsPerRow;
    LinearForm number = builder.min(turn, turns - 1);
    LinearForm group = builder.divide(number, turnsPerRow);
    for (int64_t row = 0; row < rowsPerTurn; ++row) {
      Value start = builder.offsetBy(
          builder.address(access, {group * rowsPerTurn + row, 0}),
          (number - group * turnsPerRow) * linesPerTurn * kLineBytes);
      prefetchLines(builder, start, linesPerTurn * kLineBytes, CacheLevel::L2);
    }
  }
}

} // namespace fractile
