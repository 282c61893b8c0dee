//===- Ranges.cpp - The values that a tile of integers may hold -----------===//

#include "compiler/analysis/Ranges.h"

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using llvm::ConstantRange;

namespace {
class RangeFinder {
public:
  explicit RangeFinder(const DenseSet<Value> &written) : written(written) {}

  /// For a tile, or a scalar in the body of a map.
  ConstantRange of(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    ConstantRange range = ConstantRange::getFull(
        getElementTypeOrSelf(value).getIntOrFloatBitWidth());
    if (known.size() + depth < kMostSteps) {
      ++depth;
      range = narrow(value).value_or(range);
      --depth;
    }
    known.try_emplace(value, range);
    return range;
  }

private:
  static constexpr size_t kMostSteps = 200;

  std::optional<ConstantRange> narrow(Value value) {
    if (APInt number; matchPattern(value, m_ConstantInt(&number)))
      return ConstantRange(number);
    if (auto apply = value.getDefiningOp<ApplyOp>())
      return ofFunction(apply);
    if (auto element = dyn_cast<BlockArgument>(value))
      if (auto map = dyn_cast<MapOp>(element.getOwner()->getParentOp()))
        return of(map.getInputs()[element.getArgNumber()]);
    if (!isa<TileType>(value.getType()) || written.contains(rootOf(value)) ||
        goesThroughUnfold(value))
      return std::nullopt;
    if (auto map = rootOf(value).getDefiningOp<MapOp>())
      return of(map.getBody()->getTerminator()->getOperand(0));
    Access access = Access::of(value);
    if (!access.isIota())
      return std::nullopt;
    std::optional<int64_t> least = lowerBound(access.extent(0).first);
    std::optional<int64_t> most = upperBound(access.extent(0).second);
    if (!least || !most || *least > *most)
      return std::nullopt;
    return ConstantRange::getNonEmpty(APInt(64, *least, true),
                                      APInt(64, *most, true) + 1);
  }

  std::optional<ConstantRange> ofFunction(ApplyOp apply) {
    if (!apply.getType().isInteger() ||
        !apply.getInputs().back().getType().isInteger())
      return std::nullopt;
    ConstantRange x = of(apply.getInputs().front());
    ConstantRange y = of(apply.getInputs().back());
    unsigned bits = apply.getType().getIntOrFloatBitWidth();
    bool isUnsigned = apply.getIsUnsigned() || y.getBitWidth() == 1;
    bool isPositive = y.getSignedMin().isStrictlyPositive();
    bool isShort = y.getUnsignedMax().ult(bits);
    using enum Function;
    switch (bits == 1 ? Eq : apply.getFunction()) {
      // clang-format off
    case Add: return x.add(y);
    case Sub: return x.sub(y);
    case Mul: return x.multiply(y);
    case And: return x.binaryAnd(y);
    case Min: return isUnsigned ? x.umin(y) : x.smin(y);
    case Max: return isUnsigned ? x.umax(y) : x.smax(y);
    case Convert: return isUnsigned ? x.zextOrTrunc(bits) : x.sextOrTrunc(bits);
    case Select: return of(apply.getInputs()[1]).unionWith(y);
    case Shr: return isShort ? std::optional(isUnsigned ? x.lshr(y) : x.ashr(y)) : std::nullopt;
    case Mod: return isPositive ? std::optional(ConstantRange(APInt(bits, 0), y.getSignedMax())) : std::nullopt;
    case FloorDiv: return isPositive && (isUnsigned || x.isAllNonNegative()) ? std::optional(x.udiv(y)) : std::nullopt;
    default: return std::nullopt;
      // clang-format on
    }
  }

  const DenseSet<Value> &written;
  DenseMap<Value, ConstantRange> known;
  size_t depth = 0;
};
} // namespace

ConstantRange rangeOf(Value tile, const DenseSet<Value> &written) {
  return RangeFinder(written).of(tile);
}

} // namespace fractile
