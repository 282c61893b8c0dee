//===- VectorUnit.cpp - The vector unit's arithmetic ----------------------===//

#include "runtime/cube/VectorUnit.h"

#include "runtime/cube/Elements.h"

#include <algorithm>

namespace fractile::runtime::cube {

using enum Function;

namespace {

/// Integers of one width and sign, each held extended to 64 bits.
struct Integers {
  int64_t bits;
  bool isSigned;

  Integers(DType dtype, bool isUnsigned)
      : bits(dtype == DType::Bool ? 1 : 8 * byteSize(dtype)),
        isSigned(!isUnsigned && bits > 1) {}

  uint64_t load(const std::byte *address) const {
    uint64_t raw = 0;
    std::memcpy(&raw, address, (bits + 7) / 8);
    if (bits == 1)
      return raw != 0 ? 1 : 0;
    return isSigned ? static_cast<int64_t>(raw << (64 - bits)) >> (64 - bits)
                    : raw;
  }

  bool less(uint64_t x, uint64_t y) const {
    return isSigned ? static_cast<int64_t>(x) < static_cast<int64_t>(y) : x < y;
  }

  uint64_t floorDivide(uint64_t x, uint64_t y) const {
    if (!isSigned || y == 0)
      return y == 0 ? 0 : x / y;
    auto a = static_cast<int64_t>(x);
    auto b = static_cast<int64_t>(y);
    return b == -1 ? -x : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }

  uint64_t power(uint64_t x, uint64_t exponent) const {
    if (less(exponent, 0) && x != 1 && x != ~uint64_t{0})
      return 0;
    uint64_t result = 1;
    for (; exponent != 0; exponent /= 2, x *= x)
      result *= exponent % 2 != 0 ? x : 1;
    return result;
  }

  uint64_t shiftRight(uint64_t x, uint64_t count) const {
    if (isSigned)
      return static_cast<int64_t>(x) >> std::min<uint64_t>(count, 63);
    return count < 64 ? x >> count : 0;
  }

  uint64_t apply(Function function, uint64_t x, uint64_t y) const {
    switch (function) {
      // clang-format off
    case Add: return x + y;
    case Sub: return x - y;
    case Mul: return x * y;
    case FloorDiv: return floorDivide(x, y);
    case Mod: return y == 0 ? 0 : x - floorDivide(x, y) * y;
    case Pow: return power(x, y);
    case Min: return less(x, y) ? x : y;
    case Max: return less(x, y) ? y : x;
    case Neg: return -x;
    case Abs: return less(x, 0) ? -x : x;
    case And: return x & y;
    case Or: return x | y;
    case Xor: return x ^ y;
    case Shl: return y < 64 ? x << y : 0;
    case Shr: return shiftRight(x, y);
    case Eq: return x == y ? 1 : 0;
    case Ne: return x != y ? 1 : 0;
    case Lt: return less(x, y) ? 1 : 0;
    case Le: return less(y, x) ? 0 : 1;
    default: return x;
      // clang-format on
    }
  }

  float toFloat(uint64_t x) const {
    return isSigned ? static_cast<float>(static_cast<int64_t>(x))
                    : static_cast<float>(x);
  }

  uint64_t fromFloat(float x) const {
    if (bits == 1 || std::isnan(x))
      return bits == 1 && x != 0 ? 1 : 0;
    uint64_t most = ~uint64_t{0} >> (64 - bits + (isSigned ? 1 : 0));
    if (x >= static_cast<float>(most))
      return most;
    if (!isSigned)
      return static_cast<uint64_t>(std::max(x, 0.0F));
    return static_cast<int64_t>(std::max(x, -static_cast<float>(most) - 1));
  }
};

} // namespace

static float modulo(float x, float y) {
  float rest = std::fmod(x, y);
  return std::copysign(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y);
}

static float floorDivide(float x, float y) {
  if (y == 0)
    return x / y;
  float rest = std::fmod(x, y);
  float nearly =
      (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0) ? 1.0F : 0.0F);
  float below = std::floor(nearly);
  return std::copysign(nearly - below > 0.5F ? below + 1 : below, x / y);
}

/// A comparison gives 0 or 1.
static float applyToFloats(Function function, float x, float y) {
  switch (function) {
    // clang-format off
  case Add: return x + y;
  case Sub: return x - y;
  case Mul: return x * y;
  case Div: return x / y;
  case FloorDiv: return floorDivide(x, y);
  case Mod: return modulo(x, y);
  case Pow: return std::pow(x, y);
  case Min: return std::isnan(y) || y < x ? y : x;
  case Max: return std::isnan(y) || y > x ? y : x;
  case Neg: return -x;
  case Abs: return std::abs(x);
  case Exp: return std::exp(x);
  case Log: return std::log(x);
  case Sqrt: return std::sqrt(x);
  case Sin: return std::sin(x);
  case Cos: return std::cos(x);
  case Tanh: return std::tanh(x);
  case Erf: return std::erf(x);
  case Round: return std::nearbyint(x);
  case Floor: return std::floor(x);
  case Ceil: return std::ceil(x);
  case Trunc: return std::trunc(x);
  case Eq: return x == y ? 1 : 0;
  case Ne: return x != y ? 1 : 0;
  case Lt: return x < y ? 1 : 0;
  case Le: return x <= y ? 1 : 0;
  default: return x;
    // clang-format on
  }
}

template <typename Instruction, typename Visit>
static void forEachElement(const Instruction &instruction, Visit visit) {
  for (int64_t row = 0; row < instruction.rows; ++row)
    for (int64_t column = 0; column < instruction.columns; ++column)
      visit(row, column);
}

void compute(std::byte *ub, const Iota &iota) {
  forEachElement(iota, [&](uint64_t row, uint64_t column) {
    storeAs<uint64_t>(ub + iota.dest.offsetOf(static_cast<int64_t>(row),
                                              static_cast<int64_t>(column)),
                      iota.first + row * iota.steps[0] +
                          column * iota.steps[1]);
  });
}

void compute(std::byte *ub, const Apply &apply) {
  DType from = apply.inputs[0].dtype();
  DType to = apply.dest.dtype();
  Integers inputs(from, apply.isUnsigned != 0);
  Integers results(to, apply.isUnsigned != 0);
  forEachElement(apply, [&](int64_t row, int64_t column) {
    auto at = [&](const Rows &matrix) {
      return ub + (matrix ? matrix : apply.inputs[0]).offsetOf(row, column);
    };
    const auto &[x, y, z] = apply.inputs;
    std::byte *dest = at(apply.dest);
    if (apply.function == Select || apply.function == Bitcast) {
      std::memmove(dest,
                   at(apply.function == Bitcast ? x
                      : inputs.load(at(x)) != 0 ? y
                                                : z),
                   byteSize(to));
    } else if (isFloat(from)) {
      float result = applyToFloats(apply.function, loadFloat(at(x), from),
                                   loadFloat(at(y), from));
      isFloat(to)
          ? storeFloat(dest, to, result)
          : storeInteger(dest, to,
                         static_cast<int64_t>(results.fromFloat(result)));
    } else {
      uint64_t result =
          inputs.apply(apply.function, inputs.load(at(x)), inputs.load(at(y)));
      isFloat(to) ? storeFloat(dest, to, inputs.toFloat(result))
                  : storeInteger(dest, to, static_cast<int64_t>(result));
    }
  });
}

/// Halves the elements until one is left, as a tree of adders does.
template <typename T, typename Combine>
static T foldInPairs(std::vector<T> &elements, Combine combine) {
  for (size_t count = elements.size(); count > 1; count = (count + 1) / 2)
    for (size_t i = 0; i < count / 2; ++i)
      elements[i] = combine(elements[i], elements[i + (count + 1) / 2]);
  return elements.front();
}

template <typename Load, typename Combine, typename Store>
static void reduceWith(std::byte *ub, const Reduce &reduce, Load load,
                       Combine combine, Store store) {
  bool isDown = reduce.axis == 0;
  std::vector<decltype(load(ub))> elements;
  for (int64_t kept = 0; kept < (isDown ? reduce.columns : reduce.rows);
       ++kept) {
    elements.clear();
    for (int64_t i = 0; i < (isDown ? reduce.rows : reduce.columns); ++i)
      elements.push_back(load(ub + (isDown ? reduce.source.offsetOf(i, kept)
                                           : reduce.source.offsetOf(kept, i))));
    std::byte *acc = ub + (isDown ? reduce.acc.offsetOf(0, kept)
                                  : reduce.acc.offsetOf(kept, 0));
    if (!elements.empty())
      store(acc, combine(load(acc), foldInPairs(elements, combine)));
  }
}

void compute(std::byte *ub, const Reduce &reduce) {
  DType dtype = reduce.source.dtype();
  Integers integers(dtype, reduce.isUnsigned != 0);
  if (isFloat(dtype))
    reduceWith(
        ub, reduce, [&](const std::byte *at) { return loadFloat(at, dtype); },
        [&](float x, float y) { return applyToFloats(reduce.function, x, y); },
        [&](std::byte *at, float x) { storeFloat(at, dtype, x); });
  else
    reduceWith(
        ub, reduce, [&](const std::byte *at) { return integers.load(at); },
        [&](uint64_t x, uint64_t y) {
          return integers.apply(reduce.function, x, y);
        },
        [&](std::byte *at, uint64_t x) {
          storeInteger(at, dtype, static_cast<int64_t>(x));
        });
}

} // namespace fractile::runtime::cube
