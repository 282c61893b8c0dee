//===- LaneSums.cpp - Adds up the lanes of many vectors at once -----------===//

#include "compiler/vector/LaneSums.h"

#include "compiler/vector/Functions.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace fractile {

LaneSums::LaneSums(VectorBuilder &builder, ArrayRef<Value> vectors,
                   tile::Function function, bool isUnsigned)
    : builder(builder), function(function), isUnsigned(isUnsigned) {
  int64_t width = widthOf(vectors.front());
  for (Value vector : vectors)
    parts.push_back(
        {vector, SmallVector<int64_t, 16>(width, std::ssize(parts))});
  for (int64_t span = width; span > 1; span /= 2) {
    SmallVector<Part> merged;
    for (size_t i = 0; i < parts.size(); i += 2)
      merged.push_back(
          merge(parts[i], parts[std::min(i + 1, parts.size() - 1)], span));
    parts = std::move(merged);
  }
}

LaneSums::Part LaneSums::merge(const Part &a, const Part &b, int64_t span) {
  // Shuffles are cheapest between whole 128-bit parts, or within them.
  int64_t width = std::ssize(a.owners);
  int64_t unit = span > 4 ? width : std::min<int64_t>(width, 4);
  Part merged;
  SmallVector<int64_t, 16> low;
  SmallVector<int64_t, 16> high;
  for (int64_t start = 0; start < width; start += unit)
    for (int64_t side : {0, 1})
      for (int64_t lane = start; lane < start + unit; ++lane)
        if (lane % span < span / 2) {
          low.push_back(side * width + lane);
          high.push_back(low.back() + span / 2);
          merged.owners.push_back((side == 0 ? a : b).owners[lane]);
        }
  merged.vector = applyFunction(builder, function, isUnsigned,
                                {builder.shuffle(a.vector, b.vector, low),
                                 builder.shuffle(a.vector, b.vector, high)});
  return merged;
}

Value LaneSums::take(int64_t first, const Lanes &lanes) {
  // A part has as many totals as lanes, so neighbours lie in at most two.
  int64_t width = std::ssize(parts.front().owners);
  int64_t last = first + lanes.count.constantTerm() - 1;
  SmallVector<int64_t> picks;
  for (int64_t lane = 0; lane < lanes.width; ++lane) {
    int64_t total = std::min(first + lane, last);
    const auto &owners = parts[total / width].owners;
    picks.push_back((total / width - first / width) * width +
                    (llvm::find(owners, total) - owners.begin()));
  }
  Value vector = parts[first / width].vector;
  if (lanes.width == 1)
    return vector::ExtractOp::create(builder, vector, picks.front());
  return builder.shuffle(vector, parts[last / width].vector, picks);
}

} // namespace fractile
