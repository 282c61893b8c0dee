//===- Image.cpp - An unfolded operand on the cube ------------------------===//

#include "compiler/cube/plan/Image.h"

#include "compiler/analysis/Bounds.h"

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
  if (!access.isUnfolded())
    return true;
  IndexMap map(builder, access);
  return selectsFromMemory(map) && hasFewDigits(map);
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
  return std::ranges::max(images, {}, [](const Image &image) {
    return guessSize<double>(image.sides[0].length()) *
           guessSize<double>(image.sides[1].length());
  });
}

std::optional<Access> Image::cut(TileBuilder &builder, Access access,
                                 unsigned axis, unsigned side,
                                 const Piece &piece) const {
  const auto &[counts, free, weight] = sides[side];
  if (isAddressable(builder, access)) {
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
  access = parts.build(builder);
  if (!hasFewDigits(parts))
    return std::nullopt;
  access.slice(axis, piece.values[free], piece.size);
  return access;
}

std::optional<Access> Image::sample(TileBuilder &builder, Value tile,
                                    unsigned axis, unsigned side) const {
  return cut(builder, Access::of(tile), axis, side,
             {Forms(sides[side].counts.size()), sides[side].length()});
}

Image::Rectangle Image::ownRectangle(const CubeTiling &tiling) const {
  // A tile is whole rows or part of one, so its pixels are consecutive.
  int64_t room = tiling.axes[pixelAxis].l1;
  int64_t columns =
      std::clamp<int64_t>(plane[1].count.asConstant().value_or(room), 1, room);
  int64_t rows = std::clamp<int64_t>(upperBound(plane[0].count).value_or(room),
                                     1, room / columns);
  auto cover = [](int64_t pixels, Walk walk) {
    return Cover{pixels, walk.moves() ? walk.step : 1, 1};
  };
  return {{cover(rows, plane[0].walk), cover(columns, plane[1].walk)}, {}};
}

Image::Rectangle Image::sharedRectangle(const CubeTiling &tiling) const {
  Rectangle shared = ownRectangle(tiling);
  // Taps on M belong to different tiles of the result.
  if (pixelAxis != 0)
    return shared;
  for (auto [cover, pixel] : llvm::zip_equal(shared.covers, plane))
    for (auto [number, tap] : llvm::enumerate(map.axes[1].digits)) {
      int64_t last = tap.count.asConstant().value_or(0) - 1;
      if (!tap.walk.moves() || tap.walk.axis != pixel.walk.axis || last < 0 ||
          std::max({last, std::abs(tap.walk.step), pixel.walk.step}) >
              kBeyondL1)
        continue;
      int64_t pitch = std::gcd(cover.pitch, tap.walk.step);
      int64_t finer = cover.pitch / pitch;
      int64_t span = last * tap.walk.step / pitch;
      Cover wider{cover.pixels, pitch, cover.step * finer,
                  cover.lead * finer + std::max<int64_t>(-span, 0),
                  cover.reach * finer + std::abs(span)};
      if (wider.positions(wider.pixels).constantTerm() > kBeyondL1)
        continue;
      cover = wider;
      shared.taps.push_back(number);
    }
  return shared;
}

int64_t Image::bytesInL1(const Rectangle &rectangle,
                         const CubeTiling &tiling) const {
  return tiling.bytesInL1(rectangle.positions(),
                          tiling.axes[1 - pixelAxis].l1) +
         tiling.bytesInL1(tiling.axes[1].l1, tiling.axes[2].l1);
}

Image::Rectangle Image::rectangle(const CubeTiling &tiling,
                                  const Chip &chip) const {
  Rectangle shared = sharedRectangle(tiling);
  return bytesInL1(shared, tiling) <= chip.bytes[toRuntime(cube::Space::L1)]
             ? shared
             : ownRectangle(tiling);
}

} // namespace fractile
