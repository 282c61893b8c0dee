//===- Transpose.h - Turns a square of 16-bit elements ----------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_EMULATE_TRANSPOSE_H
#define FRACTILE_RUNTIME_CUBE_EMULATE_TRANSPOSE_H

#include <array>
#include <cstdint>
#include <cstring>

namespace fractile::runtime::cube {

inline constexpr size_t kHalves = 8;

/// `source(row)` and `dest(row)` give the address of each row of 8 elements.
template <typename Source, typename Dest>
[[gnu::always_inline]] inline void transposeHalves(Source source, Dest dest) {
  struct Row {
    uint16_t __attribute__((vector_size(2 * kHalves))) lanes;
  };
  std::array<Row, kHalves> rows;
  for (size_t i = 0; i < kHalves; ++i)
    std::memcpy(&rows[i], source(i), sizeof(Row));
  // Each perfect shuffle moves one bit of the row's number into the column's.
  for (size_t bit = 1; bit < kHalves; bit *= 2) {
    std::array<Row, kHalves> old = rows;
    for (size_t i = 0; i < kHalves / 2; ++i) {
      auto a = old[i].lanes;
      auto b = old[i + kHalves / 2].lanes;
      rows[2 * i].lanes =
          __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
      rows[2 * i + 1].lanes =
          __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  for (size_t i = 0; i < kHalves; ++i)
    std::memcpy(dest(i), &rows[i], sizeof(Row));
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_EMULATE_TRANSPOSE_H
