//===- VectorUnit.cpp - The vector unit's arithmetic ----------------------===//

#include "runtime/cube/emulate/VectorUnit.h"

#include "runtime/abi/Elements.h"

#include <algorithm>
#include <vector>

namespace fractile::runtime::cube {

using enum Function;

namespace {

/// Integers of one width and sign, each held extended to 64 bits.
struct Integers {
  int64_t bits;
  bool isSigned;

  Integers(DType dtype, bool isUnsigned)
      : bits(infoOf(dtype).bits), isSigned(!isUnsigned && bits > 1) {}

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

  uint64_t modulo(uint64_t x, uint64_t y) const {
    return y == 0 ? 0 : x - floorDivide(x, y) * y;
  }

  uint64_t apply(Function function, uint64_t x, uint64_t y) const {
    // NOLINTBEGIN(bugprone-branch-clone)
    switch (function) {
#define FRACTILE_FUNCTION(Id, arity, Takes, Form, cost, cycles, isExact,       \
                          onFloats, onIntegers)                                \
  case Id:                                                                     \
    return (onIntegers);
#include "runtime/abi/Functions.def"
    }
    // NOLINTEND(bugprone-branch-clone)
    return 0;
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

static float least(float x, float y) { return std::isnan(y) || y < x ? y : x; }
static float greatest(float x, float y) {
  return std::isnan(y) || y > x ? y : x;
}

/// A comparison gives 0 or 1.
static float applyToFloats(Function function, float x, float y) {
  // NOLINTBEGIN(bugprone-branch-clone)
  switch (function) {
#define FRACTILE_FUNCTION(Id, arity, Takes, Form, cost, cycles, isExact,       \
                          onFloats, onIntegers)                                \
  case Id:                                                                     \
    return (onFloats);
#include "runtime/abi/Functions.def"
  }
  // NOLINTEND(bugprone-branch-clone)
  return 0;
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
