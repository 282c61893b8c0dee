//===- Scales.cpp - Operands that are integers times scales ---------------===//

#include "compiler/cpu/matmul/Scales.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// The op that gives a tile or a scalar, if it applies that function.
static ApplyOp appliedIn(Value value, Function function) {
  auto apply = originOf(value).getDefiningOp<ApplyOp>();
  return apply && apply.getFunction() == function ? apply : nullptr;
}

/// The input of a map that an operand is an element of; null for any other.
static Value tileBehind(ApplyOp apply, unsigned operand) {
  auto element = dyn_cast<BlockArgument>(apply.getInputs()[operand]);
  return element ? cast<MapOp>(element.getOwner()->getParentOp())
                       .getInputs()[element.getArgNumber()]
                 : nullptr;
}

static bool isPlainTree(Value tile) {
  return tile && !picks(tile) && !readsUnfolded(tile);
}

int64_t repeatOf(Value tile, unsigned axis) {
  int64_t repeat = Access::kUnbroken;
  for (const Node &leaf : leavesOf(tile))
    repeat = std::gcd(repeat == Access::kUnbroken ? 0 : repeat,
                      Access::of(leaf.tile).repeatAlong(axis));
  return repeat;
}

std::optional<ScaledBytes> ScaledBytes::of(Value lhs) {
  ApplyOp product = appliedIn(lhs, Function::Mul);
  ApplyOp convert =
      product ? appliedIn(product.getInputs()[0], Function::Convert) : nullptr;
  if (!convert || !product.getType().isF32() || convert.getIsUnsigned() ||
      !isPlainTree(lhs))
    return std::nullopt;
  ScaledBytes parts{tileBehind(convert, 0), tileBehind(product, 1)};
  return parts.codes && parts.scales &&
                 typeOf(parts.codes).getElementType().isSignlessInteger(8)
             ? std::optional(parts)
             : std::nullopt;
}

/// The elements of a constant tile that repeats along K, from its start.
static SmallVector<int64_t, 8> periodOf(Value tile) {
  auto data = rootOf(tile).getDefiningOp<DataOp>();
  Access access = Access::of(tile);
  AxisLayout layout = access.layoutAlong(0);
  if (!data || !access.elementType().isInteger(32) || layout.stride != 0 ||
      data.getType().getNumElements() != layout.block ||
      access.runAlong(0) != layout.block ||
      access.repeatAlong(1) != Access::kUnbroken)
    return {};
  std::string bytes = llvm::fromHex(data.getDigits());
  return llvm::map_to_vector<8>(
      llvm::seq(layout.block), [&](int64_t i) -> int64_t {
        return llvm::support::endian::read32le(&bytes[4 * i]);
      });
}

std::optional<ScaledCodes> ScaledCodes::of(Value rhs) {
  using enum Function;
  SmallVector<ApplyOp, 5> steps;
  for (Function function : {Mul, Sub, Convert, And, Shr}) {
    steps.push_back(
        appliedIn(steps.empty() ? rhs : steps.back().getInputs()[0], function));
    if (!steps.back())
      return std::nullopt;
  }
  ScaledCodes parts{tileBehind(steps[4], 0), tileBehind(steps[0], 1),
                    tileBehind(steps[1], 1)};
  Value shifts = tileBehind(steps[4], 1);
  APInt mask;
  FloatAttr zero;
  if (!parts.words || !parts.scales || !shifts || !isPlainTree(rhs) ||
      isComputed(parts.words) || !steps[0].getType().isF32() ||
      !matchPattern(steps[3].getInputs()[1], m_ConstantInt(&mask)) ||
      (mask != 15 && mask != 255) ||
      (!parts.zeros &&
       !matchPattern(steps[1].getInputs()[1], m_Constant(&zero))))
    return std::nullopt;
  parts.zero = zero ? zero.getValueAsDouble() : 0;
  parts.bits = mask.popcount();
  parts.shifts = periodOf(shifts);
  bool fits = llvm::all_of(parts.shifts, [&](int64_t shift) {
    return shift % parts.bits == 0 && shift < 32;
  });
  return fits && std::ssize(parts.shifts) * parts.bits == 32 &&
                 repeatOf(parts.words, 0) % std::ssize(parts.shifts) == 0
             ? std::optional(parts)
             : std::nullopt;
}

bool ScaledCodes::areInBytes() const {
  return llvm::all_of(llvm::seq(std::ssize(shifts)), [&](int64_t i) {
    return shifts[i] == shifts[i / 4 * 4] % 8 + i % 4 * 8;
  });
}

} // namespace fractile
