//===- Prefetcher.cpp - Spreads prefetches over a computation -------------===//

#include "compiler/cpu/Prefetcher.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace fractile {

constexpr int64_t kLineBytes = 64;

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
    if (access.runAlong(1) != Access::kUnbroken || rows == 0 || rows > turns)
      continue;
    // A row that starts within a line ends in one more.
    int64_t lines = llvm::divideCeilSigned(access.sizes[1].constantTerm() *
                                               access.elementBytes(),
                                           kLineBytes) +
                    1;
    int64_t linesPerTurn = llvm::divideCeilSigned(lines, turns / rows);
    if (linesPerTurn <= kMostLinesPerTurn)
      streams.push_back(
          {access, llvm::divideCeilSigned(lines, linesPerTurn), linesPerTurn});
  }
}

void Prefetcher::takeTurn(const LinearForm &turn) {
  for (const auto &[access, turnsPerRow, linesPerTurn] : streams) {
    LinearForm number = builder.min(turn, access.sizes[0] * turnsPerRow - 1);
    LinearForm row = builder.divide(number, turnsPerRow);
    Value start = builder.offsetBy(builder.address(access, {row, 0}),
                                   (number - row * turnsPerRow) * linesPerTurn *
                                       kLineBytes);
    prefetchLines(builder, start, linesPerTurn * kLineBytes, CacheLevel::L2);
  }
}

} // namespace fractile
