//===- Image.cpp - An unfolded operand on the cube ------------------------===//

#include "compiler/cube/plan/Image.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/tasks/Homes.h"
#include "compiler/cube/tasks/Nest.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// No buffer has this many positions along a side.
constexpr int64_t kBeyondL1 = 1 << 20;

static bool isBlocked(const IndexMap &map, const Digit &digit) {
  return map.seenBy(digit).layoutAlong(0).isBlocked();
}

static bool hasFewDigits(const IndexMap &map) {
  return llvm::all_of(map.axes, [&](const IndexMap::Axis &axis) {
    return axis.digits.size() < 2 ||
           (axis.digits.size() == 2 && !isBlocked(map, axis.digits[0]) &&
            !isBlocked(map, axis.digits[1]));
  });
}

static bool selectsFromMemory(const IndexMap &map) {
  return !map.source.isUnfolded() && !map.source.isIota() && map.isSelection();
}

bool isAddressable(IndexBuilder &builder, const Access &access) {
  // A copy from L1 takes whole fractals, so it cannot skip pixels.
  if (!access.isUnfolded())
    return !holdsImage(access.root) ||
           (access.root.getDefiningOp<AllocOp>() &&
            llvm::all_of(access.coordinates, [](const Access::Coordinate &own) {
              return own.offset == 0 &&
                     (!own.walk.moves() || own.walk.step == 1);
            }));
  IndexMap map(builder, access);
  return selectsFromMemory(map) && hasFewDigits(map) &&
         !holdsImage(access.root);
}

static Forms countsOf(ArrayRef<Digit> digits) {
  return llvm::map_to_vector<2>(digits, std::mem_fn(&Digit::count));
}

/// Takes the last two digits of the axis as the plane, as far as they allow.
static void choosePlane(IndexBuilder &builder, Image &image) {
  Digits &digits = image.map.axes[image.pixelAxis].digits;
  image.plane.fill({{}, 1});
  for (Digit &taken : llvm::reverse(image.plane)) {
    if (digits.empty() || digits.back().walk.step < 1 ||
        digits.back().walk.axis == image.plane[1].walk.axis ||
        isBlocked(image.map, digits.back()))
      break;
    taken = digits.pop_back_val();
  }
  digits.push_back(
      {{}, builder.multiply(image.plane[0].count, image.plane[1].count)});
  image.sides[image.pixelAxis] = {countsOf(digits), digits.size() - 1};
}

/// Takes the longest digit that stays inside the source and out of the plane.
static void chooseChannel(Image &image, const IndexMap &whole) {
  IndexMap::Axis &axis = image.map.axes[1 - image.pixelAxis];
  axis.digits.push_back({{}, 1});
  Image::Side side{countsOf(axis.digits), axis.digits.size() - 1};
  for (auto [number, digit] : llvm::enumerate(axis.digits)) {
    int along = digit.walk.axis;
    bool isApart = !digit.walk.moves() ||
                   (!whole.clips(along) && along != image.plane[0].walk.axis &&
                    along != image.plane[1].walk.axis);
    std::optional<int64_t> weight = axis.weightOf(number);
    if (isApart && weight &&
        guessSize<double>(digit.count) > guessSize<double>(side.length())) {
      side.free = number;
      side.weight = *weight;
    }
  }
  image.sides[1 - image.pixelAxis] = side;
}

std::optional<Image> Image::of(IndexBuilder &builder, Value tile) {
  if (isComputed(tile) || isAddressable(builder, Access::of(tile)))
    return std::nullopt;
  IndexMap map(builder, Access::of(tile));
  if (map.source.isUnfolded() || map.source.isIota() ||
      !llvm::all_of(map.axes, std::mem_fn(&IndexMap::Axis::isWhole)))
    return std::nullopt;
  std::array images{Image{map, {}, 0}, Image{map, {}, 1}};
  for (Image &image : images) {
    choosePlane(builder, image);
    chooseChannel(image, map);
  }
  // In L1 the channels are the buffer's columns, which leaves no choice.
  if (holdsImage(tile)) {
    auto isChannel = [&](const Digit &digit) {
      Forms next = map.offsets;
      if (digit.walk.moves())
        next[digit.walk.axis] += 1;
      return placeInMatrix(map.source, next)[1] !=
             placeInMatrix(map.source, map.offsets)[1];
    };
    return images[llvm::any_of(map.axes[0].digits, isChannel) ? 1 : 0];
  }
  return std::ranges::max(images, {}, [](const Image &image) {
    return guessSize<double>(image.sides[0].length()) *
           guessSize<double>(image.sides[1].length());
  });
}

std::optional<Access> Image::cut(TileBuilder &builder, Access access,
                                 unsigned axis, unsigned side,
                                 const Piece &piece) const {
  const auto &[counts, free, weight] = sides[side];
  if (isComputed(access.root)) {
    access.sizes[axis] = piece.size;
    return access;
  }
  if (!piece.block && isAddressable(builder, access)) {
    LinearForm number = 0;
    for (auto [count, value] : llvm::zip_equal(counts, piece.values))
      number = builder.multiply(number, count) + value;
    access.slice(axis, number, piece.size, weight);
    return access;
  }
  IndexMap parts(builder, access);
  if (!selectsFromMemory(parts) || !parts.split(axis, counts))
    return std::nullopt;
  parts.isInside = true;
  for (size_t digit = counts.size(); digit-- > 0;)
    if (digit != free)
      parts.select(builder, axis + digit, piece.values[digit]);
  if (piece.block &&
      !parts.narrow(builder, axis, {plane[0].count, plane[1].count},
                    *piece.block))
    return std::nullopt;
  access = parts.build(builder);
  if (!hasFewDigits(parts))
    return std::nullopt;
  access.slice(axis, piece.block ? 0 : piece.values[free], piece.size);
  return access;
}

std::optional<Access> Image::sample(TileBuilder &builder, Value tile,
                                    unsigned axis, unsigned side,
                                    bool isBlock) const {
  Piece piece{Forms(sides[side].counts.size()), sides[side].length()};
  if (isBlock)
    piece = {piece.values, 4, {{{{0, 2}, {0, 2}}}}};
  return cut(builder, Access::of(tile), axis, side, piece);
}

std::optional<size_t> Image::tapAlong(size_t side) const {
  const Walk &pixel = plane[side].walk;
  for (auto [number, tap] : llvm::enumerate(map.axes[1 - pixelAxis].digits))
    if (int64_t count = tap.count.asConstant().value_or(0);
        tap.walk.moves() && tap.walk.axis == pixel.axis && count > 0 &&
        std::max({count, std::abs(tap.walk.step), pixel.step}) <= kBeyondL1)
      return number;
  return std::nullopt;
}

ImageShape Image::shape() const {
  ImageShape shape{.plane = {},
                   .pixelAxis = pixelAxis,
                   .hasStaticWidth = plane[1].count.asConstant().has_value()};
  for (auto [side, axis] : llvm::enumerate(shape.plane)) {
    axis = {boundOf(plane[side].count),
            plane[side].walk.moves() ? plane[side].walk.step : 1};
    if (std::optional<size_t> number = tapAlong(side)) {
      const Digit &tap = map.axes[1 - pixelAxis].digits[*number];
      axis.taps = tap.count.constantTerm();
      axis.tapStep = tap.walk.step;
    }
  }
  // The digit before the plane must leave the plane's axes alone.
  if (ArrayRef<Digit> outer = ArrayRef(map.axes[pixelAxis].digits).drop_back();
      pixelAxis == 1 && !outer.empty() && outer.back().walk.moves() &&
      map.digitsAlong(outer.back().walk.axis) == 1 &&
      !map.clips(outer.back().walk.axis))
    shape.images = boundOf(outer.back().count);
  return shape;
}

} // namespace fractile
