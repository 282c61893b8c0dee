//===- Overlap.cpp - Which bytes an argument touches ----------------------===//

#include "runtime/launch/Overlap.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace fractile::runtime {

using Term = Footprint::Term;

namespace {

/// Decides whether the terms can sum into an interval, by trying each feasible
/// multiple of the largest stride in turn. Real layouts leave one or two.
class SumSearch {
public:
  explicit SumSearch(std::vector<Term> unsorted) {
    std::ranges::sort(unsorted, std::greater{}, &Term::stride);
    for (const Term &term : unsorted) {
      if (terms.empty() || terms.back().stride != term.stride) {
        terms.push_back(term);
        continue;
      }
      terms.back().first += term.first;
      terms.back().last += term.last;
    }
  }

  bool reaches(int64_t low, int64_t high, size_t next = 0) {
    if (next == terms.size())
      return low <= 0 && 0 <= high;
    int64_t restLow = 0;
    int64_t restHigh = 0;
    for (const Term &term : std::span(terms).subspan(next + 1)) {
      restLow += term.stride * term.first;
      restHigh += term.stride * term.last;
    }
    auto [stride, first, last] = terms[next];
    if (stride == 0)
      return low <= 0 && 0 <= high;
    first = std::max(first, (low - restHigh) / stride - 1);
    last = std::min(last, (high - restLow) / stride + 1);
    for (int64_t times = first; times <= last; ++times)
      if (--fuel < 0 ||
          reaches(low - times * stride, high - times * stride, next + 1))
        return true;
    return false;
  }

private:
  std::vector<Term> terms;
  int64_t fuel = 1 << 20;
};

} // namespace

/// Calls `visit(count, stride)` for each axis of the storage, where a blocked
/// axis counts twice.
template <typename Visit>
void Footprint::forEachRun(Visit visit) const {
  for (int i = 0; i < argument.rank; ++i) {
    const Axis &axis = parameter.axes[i];
    if (axis.block == 1) {
      visit(argument.sizes[i], argument.strides[i]);
      continue;
    }
    visit((argument.sizes[i] + axis.block - 1) / axis.block,
          argument.strides[i]);
    visit(axis.block, axis.inner * byteSize(argument.dtype));
  }
}

Footprint::Footprint(const Parameter &parameter, const Argument &argument)
    : parameter(parameter), argument(argument),
      bytes(byteSize(argument.dtype)) {
  bool empty = false;
  forEachRun([&](int64_t count, int64_t stride) {
    empty |= count == 0;
    int64_t reach = std::max<int64_t>(count - 1, 0) * stride;
    low += std::min<int64_t>(reach, 0);
    bytes += std::abs(reach);
  });
  if (empty)
    bytes = 0;
}

std::vector<Term> Footprint::terms() const {
  std::vector<Term> terms;
  forEachRun([&](int64_t count, int64_t stride) {
    if (count > 1)
      terms.push_back({std::abs(stride), 0, count - 1});
  });
  return terms;
}

bool Footprint::overlaps(const Footprint &other) const {
  int64_t distance =
      (reinterpret_cast<intptr_t>(other.argument.data) + other.low) -
      (reinterpret_cast<intptr_t>(argument.data) + low);
  if (bytes == 0 || other.bytes == 0 || distance >= bytes ||
      -distance >= other.bytes)
    return false;
  std::vector<Term> difference = terms();
  for (const Term &term : other.terms())
    difference.push_back({term.stride, -term.last, 0});
  return SumSearch(difference)
      .reaches(distance - byteSize(argument.dtype) + 1,
               distance + byteSize(other.argument.dtype) - 1);
}

bool Footprint::overlapsItself() const {
  // The usual case, decided without allocating: each stride clears everything
  // that the later axes reach.
  int64_t reach = bytes;
  bool nested = true;
  forEachRun([&](int64_t count, int64_t stride) {
    reach -= (count - 1) * std::abs(stride);
    nested &= count == 1 || std::abs(stride) >= reach;
  });
  if (bytes == 0 || nested)
    return false;

  // Two distinct indices differ first on some axis.
  int64_t slack = byteSize(argument.dtype) - 1;
  for (std::vector<Term> difference = terms(); !difference.empty();
       difference.pop_back()) {
    for (Term &term : difference)
      term.first = -term.last;
    difference.back().first = 1;
    if (SumSearch(difference).reaches(-slack, slack))
      return true;
  }
  return false;
}

static void copyLattice(std::byte *target, const std::byte *source,
                        std::span<const Term> terms, int64_t run) {
  if (terms.empty()) {
    std::memcpy(target, source, run);
    return;
  }
  auto [stride, first, last] = terms.front();
  for (int64_t i = first; i <= (stride == 0 ? first : last); ++i)
    copyLattice(target + i * stride, source + i * stride, terms.subspan(1),
                run);
}

void Footprint::copyTo(std::byte *target) const {
  if (bytes == 0)
    return;
  std::vector<Term> lattice = terms();
  std::ranges::sort(lattice, std::greater{}, &Term::stride);
  int64_t run = byteSize(argument.dtype);
  for (; !lattice.empty() && lattice.back().stride <= run; lattice.pop_back())
    run += lattice.back().stride * lattice.back().last;
  copyLattice(target, static_cast<const std::byte *>(argument.data) + low,
              lattice, run);
}

} // namespace fractile::runtime
