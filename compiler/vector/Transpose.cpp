//===- Transpose.cpp - Loads across the grain -----------------------------===//
//
// Loads put each row into the 128-bit part of a register where it belongs,
// which leaves only 4 x 4 transposes within those parts: eight shuffles at any
// width. Narrow elements travel inside 32-bit words and are shifted out
// afterwards.
//
//===----------------------------------------------------------------------===//

#include "compiler/vector/Transpose.h"

#include "compiler/vector/Conversions.h"

using namespace mlir;

namespace fractile {

constexpr int64_t kWords = kTransposedBytes / 4;

/// Applies one pattern to each 128-bit part. Picks from 4 up are from `b`.
static Value shuffleParts(VectorBuilder &builder, Value a, Value b,
                          std::array<int64_t, kWords> pattern) {
  int64_t width = widthOf(a);
  SmallVector<int64_t> picks;
  for (int64_t part = 0; part < width; part += kWords)
    for (int64_t pick : pattern)
      picks.push_back(part + pick % kWords + pick / kWords * width);
  return builder.shuffle(a, b, picks);
}

/// The same for elements of 8 bytes, which are two to a part.
static SmallVector<Value> loadPairsTransposed(VectorBuilder &builder,
                                              const Access &access, Forms index,
                                              unsigned laneAxis,
                                              int64_t width) {
  LinearForm firstLane = index[laneAxis];
  std::array<SmallVector<Value>, 2> parts;
  std::array<SmallVector<int64_t>, 2> picks;
  for (int64_t lane = 0; lane < width; ++lane) {
    index[laneAxis] = firstLane + lane;
    parts[lane % 2].push_back(
        builder.loadBits(builder.address(access, index),
                         storageType(access.elementType()), Lanes::full(2)));
    for (int64_t column : {0, 1})
      picks[column].push_back(lane % 2 * width + lane / 2 * 2 + column);
  }
  Value even = builder.concatenate(parts[0]);
  Value odd = builder.concatenate(parts[1]);
  return {builder.shuffle(even, odd, picks[0]),
          builder.shuffle(even, odd, picks[1])};
}

SmallVector<Value> loadTransposed(VectorBuilder &builder, const Access &access,
                                  Forms index, unsigned laneAxis,
                                  int64_t width) {
  if (access.elementBytes() == 8)
    return loadPairsTransposed(builder, access, index, laneAxis, width);
  Type stored = storageType(access.elementType());
  Type word = stored.isF32() ? stored : builder.getI32Type();
  LinearForm firstLane = index[laneAxis];
  std::array<Value, kWords> rows;
  for (int64_t row = 0; row < kWords; ++row) {
    SmallVector<Value> parts;
    for (int64_t lane = row; lane < width; lane += kWords) {
      index[laneAxis] = firstLane + lane;
      parts.push_back(builder.loadBits(builder.address(access, index), word,
                                       Lanes::full(kWords)));
    }
    rows[row] = builder.concatenate(parts);
  }

  SmallVector<Value> words;
  for (std::array<int64_t, kWords> interleave :
       {std::array<int64_t, kWords>{0, 4, 1, 5}, {2, 6, 3, 7}}) {
    Value upper = shuffleParts(builder, rows[0], rows[1], interleave);
    Value lower = shuffleParts(builder, rows[2], rows[3], interleave);
    words.push_back(shuffleParts(builder, upper, lower, {0, 1, 4, 5}));
    words.push_back(shuffleParts(builder, upper, lower, {2, 3, 6, 7}));
  }
  if (stored == word)
    return words;

  SmallVector<Value> elements;
  auto bits = static_cast<int32_t>(stored.getIntOrFloatBitWidth());
  for (Value packed : words)
    for (int32_t shift = 0; shift < 32; shift += bits) {
      Value low = builder.createOrFold<arith::ShRUIOp>(
          packed,
          builder.splatConstant(builder.getI32IntegerAttr(shift), width));
      elements.push_back(
          arith::TruncIOp::create(builder, withWidth(stored, width), low));
    }
  return elements;
}

} // namespace fractile
