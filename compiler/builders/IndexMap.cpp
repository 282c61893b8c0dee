//===- IndexMap.cpp - A tile as digits of indices -------------------------===//

#include "compiler/builders/IndexMap.h"

#include "compiler/analysis/Alignment.h"
#include "compiler/analysis/Bounds.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// `a / b`, if `b` is a positive constant that divides each term of `a`.
static std::optional<LinearForm> exactQuotient(const LinearForm &a,
                                               const LinearForm &b) {
  if (b.asConstant().value_or(0) < 1)
    return std::nullopt;
  auto [quotient, rest] = a.split(b.constantTerm());
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

static Walk scaled(Walk walk, int64_t steps) {
  return {walk.axis, scaleStep(walk.step, steps)};
}

std::optional<int64_t> IndexMap::Axis::weightOf(size_t digit) const {
  int64_t weight = 1;
  for (const Digit &faster : ArrayRef(digits).drop_front(digit + 1))
    if (faster.count.asConstant().value_or(0) < 1 ||
        llvm::MulOverflow(weight, faster.count.constantTerm(), weight))
      return std::nullopt;
  return weight;
}

IndexMap::IndexMap(IndexBuilder &builder, const Access &access)
    : source(access), offsets(access.rank()) {
  auto op = access.root.getDefiningOp<UnfoldOp>();
  for (auto [axis, size] : llvm::enumerate(access.sizes)) {
    bool walks = !op && access.rootAxisOf(axis);
    axes.push_back(
        {{{walks ? Walk{static_cast<int>(axis), 1} : Walk{}, size}}, size});
  }
  if (op) {
    source = Access::of(op.getSource());
    offsets = llvm::map_to_vector<2>(op.getMixedOffsets(), LinearForm::of);
    Forms extents = sizesOf(op);
    for (auto [rootAxis, at] : llvm::enumerate(access.coordinates))
      if (at.walk.moves() && access.sizes[at.walk.axis] != 1)
        axes[at.walk.axis] = {digitsOf(op, rootAxis), extents[rootAxis],
                              access.sizes[at.walk.axis], at.offset,
                              at.walk.step};
      else
        advance(builder, digitsOf(op, rootAxis), at.offset);
  }
  for (Axis &axis : axes)
    simplify(axis);
}

/// Leaves as few digits as it can, and makes the axis whole if it can.
void IndexMap::simplify(Axis &axis) {
  Digits fewer;
  for (const Digit &digit : axis.digits) {
    if (digit.count == 1)
      continue;
    if (!fewer.empty() && digit.count.asConstant() &&
        fewer.back().walk.axis == digit.walk.axis &&
        digit.count * digit.walk.step == fewer.back().walk.step)
      fewer.back() = {digit.walk,
                      fewer.back().count * digit.count.constantTerm()};
    else
      fewer.push_back(digit);
  }
  if (llvm::none_of(fewer, [](const Digit &d) { return d.walk.moves(); }))
    fewer.assign(axis.size == 1 ? 0 : 1, {{}, axis.extent});
  axis.digits = std::move(fewer);
  if (axis.isWhole() || (axis.digits.size() > 1 && axis.step != 1))
    return;
  if (!axis.digits.empty()) {
    int64_t weight = axis.weightOf(0).value_or(0);
    std::optional<LinearForm> first = exactQuotient(axis.start, weight);
    std::optional<LinearForm> count = exactQuotient(axis.size, weight);
    if (!first || !count)
      return;
    Digit &slowest = axis.digits.front();
    if (slowest.walk.moves())
      offsets[slowest.walk.axis] += *first * slowest.walk.step;
    slowest = {scaled(slowest.walk, axis.step), *count};
  }
  axis = {axis.digits, axis.size};
  simplify(axis);
}

Forms IndexMap::sizes() const {
  return llvm::map_to_vector<2>(axes, std::mem_fn(&Axis::size));
}

int64_t IndexMap::digitsAlong(unsigned sourceAxis) const {
  int64_t count = 0;
  for (const Axis &axis : axes)
    count += llvm::count_if(axis.digits, [&](const Digit &digit) {
      return digit.walk.axis == static_cast<int>(sourceAxis);
    });
  return count;
}

bool IndexMap::clips(unsigned sourceAxis) const {
  if (isInside)
    return false;
  LinearForm low = offsets[sourceAxis];
  LinearForm high = low;
  for (const Axis &axis : axes)
    for (const auto &[walk, count] : axis.digits)
      if (walk.axis == static_cast<int>(sourceAxis))
        (walk.step > 0 ? high : low) += (whenPositive(count) - 1) * walk.step;
  return !provablyAtMost(0, low) ||
         !provablyAtMost(high + 1, whenPositive(source.sizes[sourceAxis]));
}

bool IndexMap::overlaps() const {
  return llvm::any_of(llvm::seq(source.rank()),
                      [&](unsigned axis) { return digitsAlong(axis) > 1; });
}

bool IndexMap::isSelection() const {
  return !overlaps() &&
         llvm::none_of(llvm::seq(source.rank()),
                       [&](unsigned axis) { return clips(axis); });
}

bool IndexMap::isBroadcast(unsigned axis) const {
  return llvm::none_of(axes[axis].digits,
                       [](const Digit &digit) { return digit.walk.moves(); });
}

Access IndexMap::seenBy(const Digit &digit) const {
  SmallVector<Access::Coordinate, 4> coordinates(source.rank());
  if (digit.walk.moves())
    coordinates[digit.walk.axis].walk = {0, digit.walk.step};
  return source.through(coordinates, {digit.count});
}

/// Takes digits that count to `size` from one end of `pool`.
static std::optional<Digits> take(Digits &pool, LinearForm size, bool slowest) {
  Digits left = pool;
  Digits taken;
  while (size != 1) {
    if (left.empty())
      return std::nullopt;
    Digit *next = slowest ? left.begin() : std::prev(left.end());
    Digit part = *next;
    std::optional<LinearForm> more =
        size == next->count ? 1 : exactQuotient(size, next->count);
    std::optional<LinearForm> rest = exactQuotient(next->count, size);
    if (more)
      left.erase(next);
    else if (!rest || (slowest && !rest->asConstant()))
      return std::nullopt;
    else if (slowest)
      std::tie(part, next->count) = std::pair(
          Digit{scaled(part.walk, rest->constantTerm()), size}, *rest);
    else
      std::tie(part.count, *next) =
          std::pair(size, Digit{scaled(part.walk, size.constantTerm()), *rest});
    taken.insert(slowest ? taken.end() : taken.begin(), part);
    size = more.value_or(1);
  }
  pool = std::move(left);
  return taken;
}

/// Shares out the digits among axes of `sizes`, whose product is theirs. So one
/// axis can have what the others leave, whatever its size is called.
static std::optional<SmallVector<IndexMap::Axis, 4>>
regroup(Digits pool, const Forms &sizes) {
  SmallVector<IndexMap::Axis, 4> axes;
  for (const LinearForm &size : sizes)
    axes.push_back({{}, size});
  MutableArrayRef<IndexMap::Axis> open = axes;
  for (bool slowest : {false, true})
    while (open.size() > 1) {
      IndexMap::Axis &axis = slowest ? open.front() : open.back();
      std::optional<Digits> digits = take(pool, axis.size, slowest);
      if (!digits)
        break;
      axis.digits = std::move(*digits);
      open = slowest ? open.drop_front() : open.drop_back();
    }
  if (open.size() > 1 || (open.empty() && !pool.empty()) ||
      llvm::is_contained(sizes, 0))
    return std::nullopt;
  if (!open.empty())
    open.front().digits = std::move(pool);
  return axes;
}

bool IndexMap::reshape(const Forms &newSizes) {
  if (newSizes == sizes() && llvm::all_of(axes, std::mem_fn(&Axis::isWhole)))
    return true;
  Axis all{{}, 0};
  for (const Axis &axis : axes) {
    if (!axis.isWhole())
      return false;
    all.digits.append(axis.digits);
  }
  auto regrouped = regroup(all.digits, newSizes);
  if (!regrouped)
    return false;
  axes = std::move(*regrouped);
  for (Axis &axis : axes)
    simplify(axis);
  return true;
}

bool IndexMap::split(unsigned axis, const Forms &counts) {
  auto parts =
      axes[axis].isWhole() ? regroup(axes[axis].digits, counts) : std::nullopt;
  if (parts)
    axes.insert(axes.erase(axes.begin() + axis), parts->begin(), parts->end());
  return parts.has_value();
}

bool IndexMap::join(IndexBuilder &builder, unsigned outer, unsigned inner) {
  if (!axes[outer].isWhole() || !axes[inner].isWhole())
    return false;
  Axis slow = std::exchange(axes[outer], {{}, 1});
  slow.digits.append(axes[inner].digits);
  axes[inner] = {slow.digits, builder.multiply(slow.size, axes[inner].size)};
  simplify(axes[inner]);
  return true;
}

bool IndexMap::narrow(IndexBuilder &builder, unsigned axis,
                      const std::array<LinearForm, 2> &counts,
                      const std::array<Span, 2> &block) {
  IndexMap parts = *this;
  if (!parts.split(axis, Forms(ArrayRef(counts))))
    return false;
  for (auto [part, span] :
       llvm::zip(MutableArrayRef(parts.axes).drop_front(axis), block)) {
    if (part.digits.size() > 1)
      return false;
    parts.advance(builder, part.digits, span.offset);
    part = {
        {{part.digits.empty() ? Walk{} : part.digits.front().walk, span.size}},
        span.size};
  }
  parts.join(builder, axis, axis + 1);
  parts.axes.erase(parts.axes.begin() + axis);
  *this = std::move(parts);
  return true;
}

void IndexMap::select(IndexBuilder &builder, unsigned axis,
                      const LinearForm &index) {
  advance(builder, axes[axis].digits,
          axes[axis].start + index * axes[axis].step);
  axes.erase(axes.begin() + axis);
}

void IndexMap::advance(IndexBuilder &builder, ArrayRef<Digit> digits,
                       LinearForm number) {
  for (const Digit &digit : llvm::reverse(digits)) {
    // The division may move out to where the count is still 0.
    LinearForm count = builder.max(digit.count, 1);
    LinearForm slower = &digit == digits.begin() || number == 0
                            ? 0
                            : builder.divide(number, count);
    if (digit.walk.moves())
      offsets[digit.walk.axis] +=
          (number - builder.multiply(slower, count)) * digit.walk.step;
    number = slower;
  }
}

std::optional<Access> reshapeInPlace(TileBuilder &builder, const Access &access,
                                     const Forms &shape) {
  std::optional<Alignment> alignment = align(access, shape);
  if (!alignment || alignment->isBeyondNumPy)
    return std::nullopt;
  auto [type, dynamic] = builder.typeAndSizes(shape, access.elementType());
  return Access::of(
      ReshapeOp::create(builder, type, builder.view(access), dynamic,
                        builder.getDenseI64ArrayAttr(alignment->along),
                        builder.getDenseI64ArrayAttr(alignment->repeats)));
}

bool IndexMap::mergeSourceAxes(TileBuilder &builder, std::array<int, 2> pair) {
  // They go last, and become one.
  int last = static_cast<int>(source.rank()) - 2;
  SmallVector<Access::Coordinate, 4> coordinates;
  Forms shape;
  Forms kept;
  for (int axis : llvm::seq(last + 2)) {
    if (llvm::is_contained(pair, axis)) {
      coordinates.push_back({0, {last + (axis == pair[1] ? 1 : 0), 1}});
      continue;
    }
    coordinates.push_back({0, {static_cast<int>(shape.size()), 1}});
    shape.push_back(source.sizes[axis]);
    kept.push_back(offsets[axis]);
  }
  LinearForm row = source.sizes[pair[1]];
  Access arranged = source.through(coordinates, shape);
  arranged.sizes.append({source.sizes[pair[0]], row});
  shape.push_back(builder.multiply(source.sizes[pair[0]], row));
  std::optional<Access> merged = reshapeInPlace(builder, arranged, shape);
  if (!merged)
    return false;
  source = *merged;
  kept.push_back(builder.multiply(offsets[pair[0]], row) + offsets[pair[1]]);
  offsets = std::move(kept);
  for (Axis &axis : axes)
    for (auto &[walk, count] : axis.digits)
      if (walk.moves())
        walk = {std::min(coordinates[walk.axis].walk.axis, last),
                scaleStep(walk.step,
                          walk.axis == pair[0] ? row.constantTerm() : 1)};
  return true;
}

/// Makes one digit of `outer` and the next, if each has an axis of the source
/// to itself and together they are evenly spaced.
void IndexMap::mergeInSource(TileBuilder &builder, size_t axis, size_t outer) {
  IndexMap merged = *this;
  Digits &digits = merged.axes[axis].digits;
  for (auto &[walk, count] : MutableArrayRef(digits).slice(outer, 2)) {
    if (!walk.moves() || digitsAlong(walk.axis) > 1 || clips(walk.axis))
      return;
    merged.source.slice(walk.axis, std::exchange(merged.offsets[walk.axis], 0),
                        count, std::exchange(walk.step, 1));
  }
  if (!merged.mergeSourceAxes(
          builder, {digits[outer].walk.axis, digits[outer + 1].walk.axis}))
    return;
  Digit &both = *digits.erase(digits.begin() + outer);
  both.count = merged.source.sizes.back();
  *this = std::move(merged);
}

void IndexMap::lengthenRuns(TileBuilder &builder, int64_t least) {
  for (Axis &axis : axes) {
    if (axis.digits.size() < 2)
      continue;
    Walk outer = axis.digits.end()[-2].walk;
    auto [inner, count] = axis.digits.back();
    if (inner.moves() && inner.step == 1 && outer.moves() && outer.step == 1 &&
        count.asConstant().value_or(least) < least &&
        offsets[inner.axis] == 0 && count == source.sizes[inner.axis] &&
        digitsAlong(inner.axis) == 1 &&
        mergeSourceAxes(builder, {outer.axis, inner.axis}))
      simplify(axis);
  }
}

Access IndexMap::plainPart() const {
  SmallVector<Access::Coordinate, 4> coordinates;
  for (const LinearForm &offset : offsets)
    coordinates.push_back({offset, {}});
  for (auto [number, axis] : llvm::enumerate(axes))
    if (axis.digits.size() == 1 && axis.digits[0].walk.moves())
      coordinates[axis.digits[0].walk.axis].walk = {static_cast<int>(number),
                                                    axis.digits[0].walk.step};
  return source.through(coordinates, sizes());
}

Value IndexMap::unfold(TileBuilder &builder, TileType type,
                       ValueRange dynamicSizes) const {
  SmallVector<OpFoldResult> counts;
  SmallVector<int64_t> groups;
  SmallVector<int64_t> along;
  SmallVector<int64_t> steps;
  for (const Axis &axis : axes) {
    groups.push_back(std::ssize(axis.digits));
    for (const auto &[walk, count] : axis.digits) {
      counts.push_back(builder.mixed(count));
      along.push_back(std::max(walk.axis, 0));
      steps.push_back(walk.step);
    }
  }
  // A digit that stays in place still names an axis.
  Access base = source;
  Forms origin = offsets;
  base.sizes.resize(std::max(base.rank(), 1U), 1);
  origin.resize(base.rank());
  auto [staticOffsets, dynamicOffsets] =
      decomposeMixedValues(llvm::map_to_vector(
          origin, [&](const LinearForm &form) { return builder.mixed(form); }));
  auto [staticCounts, dynamicCounts] = decomposeMixedValues(counts);
  return UnfoldOp::create(builder, type, builder.view(base), dynamicOffsets,
                          dynamicCounts, dynamicSizes, staticOffsets,
                          staticCounts, groups, along, steps);
}

Value IndexMap::copy(StatementBuilder &builder, Type elementType,
                     StatementOp like) const {
  AllocOp buffer = builder.alloc(sizes(), elementType);
  auto order = llvm::to_vector(llvm::seq<int64_t>(source.rank()));
  std::ranges::sort(order, {}, [&](int64_t axis) {
    return std::pair(-source.pitchAlong(axis), axis);
  });
  StorageAttr plain = storageOf(buffer);
  buffer.setStorageAttr(plain.with(order, plain.getBlocks()));
  auto [type, dynamic] = builder.typeAndSizes(sizes(), source.elementType());
  builder.assign(unfold(builder, type, dynamic), buffer, like);
  return buffer;
}

Access IndexMap::build(TileBuilder &builder) {
  for (size_t axis : llvm::seq(axes.size())) {
    for (size_t inner = axes[axis].digits.size(); inner-- > 1;)
      mergeInSource(builder, axis, inner - 1);
    simplify(axes[axis]);
  }
  if (llvm::all_of(axes,
                   [](const Axis &axis) { return axis.digits.size() <= 1; }) &&
      isSelection())
    return plainPart();
  auto [type, dynamic] = builder.typeAndSizes(
      llvm::map_to_vector<2>(axes, std::mem_fn(&Axis::extent)),
      source.elementType());
  Access access = Access::of(unfold(builder, type, dynamic));
  for (auto [number, axis] : llvm::enumerate(axes))
    if (isBroadcast(number))
      access.coordinates[number] = {};
    else
      access.slice(number, axis.start, axis.size, axis.step);
  return access;
}

StatementOp reindex(StatementBuilder &builder, StatementOp statement,
                    function_ref<bool(IndexMap &, const Axes &)> edit) {
  for (Value side : {statement.getSource(), statement.getDest()})
    for (const Node &node : nodesOf(side))
      if (IndexMap map(builder, Access::of(node.tile)); !edit(map, node.axes))
        return {};
  return builder.rebuild(statement, {[&](Access &access, const Axes &axes) {
                           IndexMap map(builder, access);
                           edit(map, axes);
                           if (isComputed(access.root))
                             access.sizes = map.sizes();
                           else
                             access = map.build(builder);
                         }});
}

} // namespace fractile
