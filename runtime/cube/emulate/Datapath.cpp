//===- Datapath.cpp - The values in one block's buffers -------------------===//

#include "runtime/cube/emulate/Datapath.h"

#include "runtime/abi/Elements.h"
#include "runtime/cube/emulate/Systolic.h"
#include "runtime/cube/emulate/Transpose.h"
#include "runtime/cube/isa/Lattice.h"

#include <algorithm>
#include <utility>

namespace fractile::runtime::cube {

constexpr std::byte kPoison{0xff};

Datapath::Datapath(const Chip &chip) {
  for (Space space : kAllSpaces)
    if (space != Space::GM && space != Space::UB)
      buffers[space].assign(chip.bytes[space], kPoison);
  for (std::vector<std::byte> &own : ubs)
    own.assign(chip.bytes[Space::UB], kPoison);
}

void Datapath::poison(const BySpace<int64_t> &bytes) {
  for (Space space : kAllSpaces)
    if (space != Space::UB)
      std::fill_n(buffers[space].begin(), bytes[space], kPoison);
  for (std::vector<std::byte> &own : ubs)
    std::fill_n(own.begin(), bytes[Space::UB], kPoison);
}

std::byte *Datapath::baseOf(const Window &window) {
  return window.space == Space::GM   ? window.base
         : window.space == Space::UB ? ub
                                     : buffers[window.space].data();
}

/// Calls `move(to, from)` with the offsets of each element.
template <typename Move>
static void forEachPair(const Lattice &to, const Lattice &from, Move move) {
  size_t along = to.grain();
  std::span toAlong = to.offsets[along];
  std::span fromAlong = from.offsets[along];
  // In squares, so that a transposing copy stays in the cache.
  for (size_t start = 0; start < toAlong.size(); start += kFractalRows) {
    size_t end = std::min<size_t>(start + kFractalRows, toAlong.size());
    for (size_t i = 0; i < to.offsets[1 - along].size(); ++i) {
      int64_t toAcross = to.offsets[1 - along][i];
      int64_t fromAcross = from.offsets[1 - along][i];
      for (size_t j = start; j < end; ++j)
        move(toAcross + toAlong[j], fromAcross + fromAlong[j]);
    }
  }
}

/// Keeps the first of every `group` elements along an axis.
static void coarsen(Lattice &lattice, size_t axis, size_t group) {
  std::vector<int64_t> &offsets = lattice.offsets[axis];
  for (size_t i = 0; i * group < offsets.size(); ++i)
    offsets[i] = offsets[i * group];
  offsets.resize(offsets.size() / group);
}

template <size_t Bytes>
static void copyPieces(std::byte *dest, const Lattice &to,
                       const std::byte *source, const Lattice &from) {
  forEachPair(to, from, [=](int64_t toOffset, int64_t fromOffset) {
    std::memcpy(dest + toOffset, source + fromOffset, Bytes);
  });
}

static void copyBytes(std::byte *dest, Lattice to, const std::byte *source,
                      Lattice from) {
  size_t along = to.grain();
  size_t group = kBlockBytes / to.elementBytes;
  if (to.elementBytes == 2 && to.comesInGroups(along, kHalves) &&
      from.comesInGroups(1 - along, kHalves)) {
    for (size_t i = 0; i < to.offsets[along].size(); i += kHalves)
      for (size_t j = 0; j < to.offsets[1 - along].size(); j += kHalves)
        transposeHalves(
            [&](size_t row) {
              return source + from.offsets[along][i + row] +
                     from.offsets[1 - along][j];
            },
            [&](size_t row) {
              return dest + to.offsets[along][i] +
                     to.offsets[1 - along][j + row];
            });
    return;
  }
  if (to.comesInGroups(along, group) && from.comesInGroups(along, group)) {
    coarsen(to, along, group);
    coarsen(from, along, group);
    copyPieces<kBlockBytes>(dest, to, source, from);
    return;
  }
  constexpr std::array byWidth{copyPieces<1>, copyPieces<2>, copyPieces<4>,
                               copyPieces<8>};
  byWidth[std::countr_zero<uint64_t>(to.elementBytes)](dest, to, source, from);
}

void Datapath::clear(const Region &region) {
  std::byte *base = baseOf(region.window);
  Lattice(region).forEachPiece([&](int64_t offset, int64_t bytes) {
    std::memset(base + offset, 0, bytes);
  });
}

void Datapath::zeroPadding(const Copy &copy) {
  Region padded = whole(copy.dest, copy.rows, copy.columns);
  if (padded.rows != copy.rows || padded.columns != copy.columns)
    clear(padded);
}

float Datapath::tableEntry(const Rows &table, int64_t column) {
  return loadAs<float>(buffers[table.space].data() + table.offsetOf(0, column));
}

void Datapath::executeFixpipe(const Copy &copy) {
  Lattice from(readOf(copy));
  Lattice to({copy.dest, copy.rows, copy.columns});
  const std::byte *source = baseOf(copy.source);
  std::byte *dest = baseOf(copy.dest);
  auto factor = std::bit_cast<float>(static_cast<uint32_t>(copy.factorBits));
  DType result = copy.dest.dtype();
  bool isReal = isFloat(copy.source.dtype());
  if (isReal && result == DType::F32 && !copy.scales && copy.relu == 0 &&
      copy.adds == 0) {
    forEachPair(to, from, [=](int64_t toOffset, int64_t fromOffset) {
      storeAs(dest + toOffset, factor * loadAs<float>(source + fromOffset));
    });
    return;
  }
  for (int64_t row = 0; row < copy.rows; ++row)
    for (int64_t column = 0; column < copy.columns; ++column) {
      const std::byte *sum =
          source + from.offsets[0][row] + from.offsets[1][column];
      std::byte *at = dest + to.offsets[0][row] + to.offsets[1][column];
      if (result == DType::I32) {
        int64_t exact = std::max<int64_t>(loadAs<int32_t>(sum),
                                          copy.relu != 0 ? 0 : INT32_MIN);
        storeInteger(at, result,
                     copy.adds != 0 ? exact + loadAs<int32_t>(at) : exact);
        continue;
      }
      float value =
          factor * (isReal ? loadAs<float>(sum)
                           : static_cast<float>(loadAs<int32_t>(sum)));
      if (copy.scales)
        value *= tableEntry(copy.scales, column);
      if (copy.relu != 0 && value < 0)
        value = 0;
      if (isFloat(result)) {
        storeFloat(at, result,
                   copy.adds != 0 ? value + loadAs<float>(at) : value);
        continue;
      }
      value = std::nearbyint(value) +
              (copy.offsets ? tableEntry(copy.offsets, column) : 0);
      storeInteger(at, result,
                   std::isnan(value) ? 0
                                     : static_cast<int64_t>(
                                           std::clamp(value, -128.0F, 127.0F)));
    }
}

void Datapath::execute(const Copy &copy) {
  // A vector op in place must not lose its input, and needs no padding.
  if (copy.source.space != Space::L1 && copy.source.space != copy.dest.space)
    zeroPadding(copy);
  bool leavesIntegers =
      copy.source.space == Space::L0C && !isFloat(copy.source.dtype());
  if (leavesIntegers || copy.adds != 0 || copy.relu != 0 || copy.scales ||
      copy.factorBits != kBitsOfOne) {
    executeFixpipe(copy);
    return;
  }
  Region read = readOf(copy);
  Lattice from(read);
  Lattice to({copy.dest, read.rows, read.columns});
  const std::byte *source = baseOf(copy.source);
  std::byte *dest = baseOf(copy.dest);
  DType sourceType = copy.source.dtype();
  DType destType = copy.dest.dtype();
  if (sourceType == destType) {
    copyBytes(dest, std::move(to), source, std::move(from));
  } else if (isFloat(destType)) {
    forEachPair(to, from, [&](int64_t toOffset, int64_t fromOffset) {
      storeFloat(dest + toOffset, destType,
                 loadFloat(source + fromOffset, sourceType));
    });
  } else {
    forEachPair(to, from, [&](int64_t toOffset, int64_t fromOffset) {
      storeInteger(dest + toOffset, destType,
                   loadInteger(source + fromOffset, sourceType));
    });
  }
}

void Datapath::execute(const Unfold &unfold) {
  if (unfold.pixels == 0 || unfold.channels == 0)
    return;
  clear(writeOf(unfold));
  Lattice from(readOf(unfold));
  Lattice to(writeOf(unfold));
  if (unfold.transposes != 0)
    std::swap(to.offsets[0], to.offsets[1]);
  to.offsets[1].resize(unfold.channels);
  // Only the pixels that are inside the image are kept.
  std::vector<int64_t> positions = std::exchange(from.offsets[0], {});
  std::vector<int64_t> rows = std::exchange(to.offsets[0], {});
  auto [height, width] = unfold.sizes;
  for (int64_t i = 0; i < unfold.pixels; ++i) {
    int64_t pixel = unfold.firstPixel + i;
    int64_t y = unfold.corner[0] + pixel / unfold.across * unfold.steps[0];
    int64_t x = unfold.corner[1] + pixel % unfold.across * unfold.steps[1];
    if (y >= 0 && y < height && x >= 0 && x < width) {
      from.offsets[0].push_back(positions[y * width + x]);
      to.offsets[0].push_back(rows[i]);
    }
  }
  copyBytes(baseOf(unfold.dest), std::move(to), baseOf(unfold.source),
            std::move(from));
}

void Datapath::execute(const Fill &fill) {
  std::byte *dest = baseOf(fill.dest);
  int64_t width = fill.dest.elementBytes();
  Lattice(whole(fill.dest, fill.rows, fill.columns))
      .forEachPiece([&](int64_t offset, int64_t bytes) {
        for (int64_t at = offset; at < offset + bytes; at += width)
          std::memcpy(dest + at, &fill.bits, width);
      });
}

void Datapath::execute(const Mmad &mmad) {
  if (mmad.m <= 0 || mmad.n <= 0)
    return;
  Region left = whole(mmad.lhs, mmad.m, mmad.k);
  int64_t m = left.rows;
  int64_t k = left.columns;
  int64_t n = whole(mmad.acc, mmad.m, mmad.n).columns;
  int64_t k0 = kBlockBytes / mmad.lhs.elementBytes();
  auto fractalAt = [&](const Window &window, int64_t row, int64_t column) {
    return baseOf(window) + window.offset + window.runs[0].offsetOf(row) +
           window.runs[1].offsetOf(column);
  };

  // An input fractal is 16 rows of A, or 16 columns of B, by K0. Each becomes
  // K0 groups of 16, one for each step of the sum.
  auto unpack = [&](std::vector<float> &panels, int64_t count, DType dtype,
                    auto locate) {
    panels.resize(count * k);
    for (int64_t i = 0; i < count; i += kFractalRows)
      for (int64_t depth = 0; depth < k; depth += k0)
        unpackFractal(locate(i, depth), dtype,
                      &panels[i * k + depth * kFractalRows]);
  };
  unpack(lhs, m, mmad.lhs.dtype(), [&](int64_t i, int64_t depth) {
    return fractalAt(mmad.lhs, i, depth);
  });
  unpack(rhs, n, mmad.rhs.dtype(), [&](int64_t j, int64_t depth) {
    return fractalAt(mmad.rhs, depth, j);
  });
  auto multiply =
      isFloat(mmad.acc.dtype()) ? multiplyFractal : multiplyIntegerFractal;
  bool startsFromBias = mmad.bias && mmad.accumulates == 0;
  for (int64_t j = 0; j < n; j += kFractalRows)
    for (int64_t i = 0; i < m; i += kFractalRows) {
      std::byte *sums = fractalAt(mmad.acc, i, j);
      for (int64_t at = 0; startsFromBias && at < kFractalRows * kFractalRows;
           ++at) {
        int64_t column = j + at % kFractalRows;
        const std::byte *table = buffers[Space::BT].data();
        storeAs(sums + at * sizeof(uint32_t),
                column < mmad.n
                    ? loadAs<uint32_t>(table + mmad.bias.offsetOf(0, column))
                    : 0);
      }
      multiply(lhs.data() + i * k, rhs.data() + j * k, k, sums,
               mmad.accumulates != 0 || startsFromBias);
    }
}

} // namespace fractile::runtime::cube
