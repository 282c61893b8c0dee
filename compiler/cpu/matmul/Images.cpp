//===- Images.cpp - Windows that are read in place ------------------------===//

#include "compiler/cpu/matmul/Images.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"

using namespace mlir;

namespace fractile {

using namespace tile;

constexpr int64_t kMostUnrolled = 16;
constexpr int64_t kLongestUnit = 256;
/// A larger copy would be as far away as memory, and take too much of it.
constexpr int64_t kMostCopied = 2 << 20;

static int64_t greatestDivisor(int64_t number, int64_t most) {
  while (number % most != 0)
    --most;
  return most;
}

int64_t unrolledSteps(int64_t unit) {
  return unit <= kMostUnrolled ? unit : greatestDivisor(unit, 7);
}

/// What the digits reach along each axis of the source, from the offsets.
static SmallVector<Span> reachOf(const IndexMap &map) {
  SmallVector<Span> spans(map.source.rank(), Span{0, 1});
  for (const IndexMap::Axis &axis : map.axes)
    for (const auto &[walk, count] : axis.digits)
      if (walk.moves()) {
        spans[walk.axis].offset +=
            (count - 1) * std::min<int64_t>(walk.step, 0);
        spans[walk.axis].size += (count - 1) * std::abs(walk.step);
      }
  return spans;
}

std::optional<Image> Image::of(IndexBuilder &builder, Value tile,
                               unsigned kAxis) {
  Access access = Access::of(tile);
  if (!access.isUnfolded() || access.elementType().isInteger())
    return std::nullopt;
  IndexMap map(builder, access);
  const Digits &digits = map.axes[kAxis].digits;
  if (goesThroughUnfold(map.source.root) || digits.empty() ||
      !map.axes[kAxis].isWhole() ||
      llvm::any_of(digits, [](const Digit &digit) {
        return digit.count.asConstant().value_or(0) < 1;
      }))
    return std::nullopt;
  Image image{greatestDivisor(digits.back().count.constantTerm(), kLongestUnit),
              0, 1, 0};
  for (const Span &span : reachOf(map))
    image.reach *= static_cast<double>(span.size.asConstant().value_or(16));
  if (const Walk &walk = digits.back().walk; walk.moves())
    image.stepBytes = std::abs(walk.step) * map.source.pitchAlong(walk.axis);
  if (digits.back().count == image.unit)
    for (const Digit &slower : llvm::drop_begin(llvm::reverse(digits))) {
      if (slower.count.constantTerm() > kMostUnrolled / image.unit)
        break;
      image.unit *= slower.count.constantTerm();
    }
  if (access.elementBytes() >= 4 &&
      llvm::none_of(llvm::seq(map.source.rank()), [&](unsigned axis) {
        return map.clips(axis) || map.source.layoutAlong(axis).isBlocked();
      }))
    return image;
  image.copied = 1;
  for (const Span &span : reachOf(map)) {
    int64_t size = span.size.asConstant().value_or(0);
    if (size < 1 || size > kMostCopied / image.copied)
      return std::nullopt;
    image.copied *= size;
  }
  return image;
}

void copyImage(StatementOp statement) {
  StatementBuilder builder(statement);
  MatmulOp matmul = statement.getMatmul();
  IndexMap windows(builder, Access::of(matmul.getLhs()));
  IndexMap padded = windows;
  padded.axes.clear();
  for (auto [axis, span] : llvm::enumerate(reachOf(windows))) {
    padded.offsets[axis] += span.offset;
    padded.axes.push_back(
        {{{{static_cast<int>(axis), 1}, span.size}}, span.size});
    windows.offsets[axis] = LinearForm() - span.offset;
  }
  Value copy = padded.copy(builder, sumTypeOf(matmul), statement);
  windows.source = Access::of(copy);
  matmul.getLhsMutable().set(builder.view(windows.build(builder)));
}

} // namespace fractile
