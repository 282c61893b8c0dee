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

  template <typename Real>
  Real toFloat(uint64_t x) const {
    return isSigned ? static_cast<Real>(static_cast<int64_t>(x))
                    : static_cast<Real>(x);
  }

  template <typename Real>
  uint64_t fromFloat(Real x) const {
    if (bits == 1 || std::isnan(x))
      return bits == 1 && x != 0 ? 1 : 0;
    uint64_t most = ~uint64_t{0} >> (64 - bits + (isSigned ? 1 : 0));
    if (x >= static_cast<Real>(most))
      return most;
    if (!isSigned)
      return static_cast<uint64_t>(std::max(x, Real{0}));
    return static_cast<int64_t>(std::max(x, -static_cast<Real>(most) - 1));
  }
};

} // namespace

template <typename Real>
static Real modulo(Real x, Real y) {
  Real rest = std::fmod(x, y);
  return std::copysign(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y);
}

template <typename Real>
static Real floorDivide(Real x, Real y) {
  if (y == 0)
    return x / y;
  Real rest = std::fmod(x, y);
  Real nearly =
      (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0) ? Real{1} : Real{0});
  Real below = std::floor(nearly);
  return std::copysign(nearly - below > Real{0.5} ? below + 1 : below, x / y);
}

template <typename Real>
static Real least(Real x, Real y) {
  return std::isnan(y) || y < x ? y : x;
}
template <typename Real>
static Real greatest(Real x, Real y) {
  return std::isnan(y) || y > x ? y : x;
}

/// Sets each of `xs` to the function of it and of `ys`. A comparison gives 0
/// or 1.
template <typename Real>
static void applyToFloats(Function function, Real *__restrict xs,
                          const Real *__restrict ys, int64_t count) {
  auto forEach = [&](auto compute) {
    for (int64_t i = 0; i < count; ++i)
      xs[i] = compute(xs[i], ys[i]);
  };
  // NOLINTBEGIN(bugprone-branch-clone)
  switch (function) {
#define FRACTILE_FUNCTION(Id, arity, Takes, Form, cost, cycles, isExact,       \
                          onFloats, onIntegers)                                \
  case Id:                                                                     \
    return forEach(                                                            \
        []([[maybe_unused]] Real x, [[maybe_unused]] Real y) -> Real {         \
          return (onFloats);                                                   \
        });
#include "runtime/abi/Functions.def"
  }
  // NOLINTEND(bugprone-branch-clone)
}

namespace {

/// One row of an operand.
struct Strip {
  Strip(std::byte *ub, const Rows &matrix, int64_t row, int64_t count)
      : dtype(matrix.dtype()), count(count), number(matrix.offset),
        first(matrix.isNumber() ? reinterpret_cast<std::byte *>(&number)
                                : ub + matrix.offsetOf(row, 0)),
        pitch(matrix.isNumber() ? 0 : matrix.steps[1] * byteSize(dtype)) {}
  Strip(const Strip &) = delete;
  Strip &operator=(const Strip &) = delete;

  std::byte *at(int64_t i) const { return first + i * pitch; }

  /// Calls `visit(i, address)`, in a loop that vectorises if it is dense.
  template <typename Element, typename Visit>
  void forEach(Visit visit) const {
    std::byte *start = first;
    int64_t step = pitch;
    int64_t end = count;
    if (step == sizeof(Element))
      for (int64_t i = 0; i < end; ++i)
        visit(i, start + i * sizeof(Element));
    else
      for (int64_t i = 0; i < end; ++i)
        visit(i, start + i * step);
  }

  void load(float *__restrict to) const {
    if (pitch == 0)
      std::fill_n(to, count, loadFloat(first, dtype));
    else if (dtype == DType::F32)
      forEach<float>(
          [=](int64_t i, std::byte *x) { to[i] = loadAs<float>(x); });
    else if (dtype == DType::F16)
      forEach<uint16_t>([=](int64_t i, std::byte *x) {
        to[i] = widenF16(loadAs<uint16_t>(x));
      });
    else if (dtype == DType::BF16)
      forEach<uint16_t>([=](int64_t i, std::byte *x) {
        to[i] = widenBF16(loadAs<uint16_t>(x));
      });
    else
      for (int64_t i = 0; i < count; ++i)
        to[i] = loadFloat(at(i), dtype);
  }

  void load(double *to) const {
    for (int64_t i = 0; i < count; ++i)
      to[i] = loadDouble(at(i), dtype);
  }

  void store(const double *from) const {
    for (int64_t i = 0; i < count; ++i)
      storeDouble(at(i), dtype, from[i]);
  }

  void store(const float *__restrict from) const {
    if (dtype == DType::F32)
      forEach<float>([=](int64_t i, std::byte *x) { storeAs(x, from[i]); });
    else if (dtype == DType::F16)
      forEach<uint16_t>(
          [=](int64_t i, std::byte *x) { storeAs(x, narrowF16(from[i])); });
    else if (dtype == DType::BF16)
      forEach<uint16_t>(
          [=](int64_t i, std::byte *x) { storeAs(x, narrowBF16(from[i])); });
    else
      for (int64_t i = 0; i < count; ++i)
        storeFloat(at(i), dtype, from[i]);
  }

  void load(const Integers &kind, uint64_t *to) const {
    for (int64_t i = 0; i < count; ++i)
      to[i] = kind.load(at(i));
  }

  void store(const uint64_t *from) const {
    for (int64_t i = 0; i < count; ++i)
      storeInteger(at(i), dtype, static_cast<int64_t>(from[i]));
  }

  DType dtype;
  int64_t count;
  int64_t number;
  std::byte *first;
  int64_t pitch;
};

} // namespace

void VectorUnit::execute(std::byte *ub, const Iota &iota) {
  for (int64_t row = 0; row < iota.rows; ++row)
    for (int64_t column = 0; column < iota.columns; ++column)
      storeAs<uint64_t>(ub + iota.dest.offsetOf(row, column),
                        iota.first +
                            static_cast<uint64_t>(row) * iota.steps[0] +
                            static_cast<uint64_t>(column) * iota.steps[1]);
}

/// Copies the bits of `chosen` where `condition` holds, and else of `other`.
template <typename Element>
static void choose(const Strip &dest, const Strip *condition,
                   const Strip &chosen, const Strip &other) {
  dest.forEach<Element>([&](int64_t i, std::byte *to) {
    bool holds = condition == nullptr || *condition->at(i) != std::byte{0};
    storeAs(to, loadAs<Element>((holds ? chosen : other).at(i)));
  });
}

template <typename Real>
static void applyWith(std::byte *ub, const Apply &apply,
                      std::vector<Real> &floats,
                      std::vector<uint64_t> &integers) {
  constexpr std::array byWidth{choose<uint8_t>, choose<uint16_t>,
                               choose<uint32_t>, choose<uint64_t>};
  DType from = apply.inputs[0].dtype();
  DType to = apply.dest.dtype();
  Integers inputs(from, apply.isUnsigned != 0);
  Integers results(to, apply.isUnsigned != 0);
  int64_t count = apply.columns;
  if (count <= 0 || apply.rows <= 0)
    return;
  floats.resize(std::max<size_t>(floats.size(), 2 * count));
  integers.resize(std::max<size_t>(integers.size(), 2 * count));
  Real *reals = floats.data();
  uint64_t *bits = integers.data();
  for (int64_t row = 0; row < apply.rows; ++row) {
    auto input = [&](size_t i) {
      return Strip(ub, apply.inputs[apply.inputs[i] ? i : 0], row, count);
    };
    Strip dest(ub, apply.dest, row, count);
    Strip x = input(0);
    Strip y = input(1);
    if (apply.function == Select || apply.function == Bitcast) {
      bool selects = apply.function == Select;
      byWidth[std::countr_zero<uint64_t>(byteSize(to))](
          dest, selects ? &x : nullptr, y, input(2));
      continue;
    }
    if (isFloat(from)) {
      x.load(reals);
      if (apply.inputs[1])
        y.load(reals + count);
      applyToFloats(apply.function, reals, reals + count, count);
      if (!isFloat(to))
        std::transform(reals, reals + count, bits,
                       [&](Real real) { return results.fromFloat(real); });
    } else {
      x.load(inputs, bits);
      y.load(inputs, bits + count);
      for (int64_t i = 0; i < count; ++i)
        bits[i] = inputs.apply(apply.function, bits[i], bits[count + i]);
      if (isFloat(to))
        std::transform(bits, bits + count, reals, [&](uint64_t number) {
          return inputs.toFloat<Real>(number);
        });
    }
    isFloat(to) ? dest.store(reals) : dest.store(bits);
  }
}

void VectorUnit::execute(std::byte *ub, const Apply &apply) {
  // Only single numbers have `F64` here.
  if (std::vector<double> numbers;
      apply.inputs[0].dtype() == DType::F64 || apply.dest.dtype() == DType::F64)
    applyWith(ub, apply, numbers, integers);
  else
    applyWith(ub, apply, floats, integers);
}

/// `load(strip, to)` widens a row, and `combine(xs, ys, count)` folds `ys` into
/// `xs`.
template <typename T, typename Load, typename Combine>
static void reduceWith(std::byte *ub, const Reduce &reduce,
                       std::vector<T> &room, Load load, Combine combine) {
  bool isDown = reduce.axis == 0;
  int64_t rows = isDown ? reduce.rows : 1;
  int64_t width = isDown ? reduce.columns : 1;
  room.resize(std::max<size_t>(room.size(), rows * reduce.columns + width));
  T *all = room.data();
  for (int64_t top = 0; top < reduce.rows; top += rows) {
    for (int64_t row = 0; row < rows; ++row)
      load(Strip(ub, reduce.source, top + row, reduce.columns),
           all + row * reduce.columns);
    // Halves the terms until one is left, as a tree of adders does.
    for (int64_t count = isDown ? rows : reduce.columns; count > 1;
         count = (count + 1) / 2)
      combine(all, all + (count + 1) / 2 * width, count / 2 * width);
    Strip acc(ub, reduce.acc, top, width);
    if (reduce.sets == 0) {
      load(acc, all + width);
      combine(all, all + width, width);
    }
    acc.store(all);
  }
}

void VectorUnit::execute(std::byte *ub, const Reduce &reduce) {
  if (reduce.rows <= 0 || reduce.columns <= 0)
    return;
  Integers kind(reduce.source.dtype(), reduce.isUnsigned != 0);
  if (isFloat(reduce.source.dtype()))
    reduceWith(
        ub, reduce, floats,
        [](const Strip &strip, float *to) { strip.load(to); },
        [&](float *xs, const float *ys, int64_t count) {
          applyToFloats(reduce.function, xs, ys, count);
        });
  else
    reduceWith(
        ub, reduce, integers,
        [&](const Strip &strip, uint64_t *to) { strip.load(kind, to); },
        [&](uint64_t *xs, const uint64_t *ys, int64_t count) {
          for (int64_t i = 0; i < count; ++i)
            xs[i] = kind.apply(reduce.function, xs[i], ys[i]);
        });
}

} // namespace fractile::runtime::cube
