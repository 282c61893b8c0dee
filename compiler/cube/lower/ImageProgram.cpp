//===- ImageProgram.cpp - A convolution on the cube cores -----------------===//

#include "compiler/cube/lower/ImageProgram.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/lower/ProductBuilder.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

namespace {

/// What an L1 tile covers of M or of K.
struct Run {
  Image::Piece piece;
  /// The rows and columns of its pixels, or of its taps.
  Block2D plane = {{{0, 1}, {0, 1}}};
  LinearForm images = 1;
};

/// An image in L1, as `cube.unfold` takes it.
struct Staged {
  Value buffer;
  /// The rows of the buffer from one image to the next, and the column of the
  /// first channel.
  int64_t pitch = 0;
  LinearForm channel = 0;

  struct Side {
    LinearForm size = 1;
    /// Where the first pixel reads at the first tap, and the positions between
    /// pixels and between taps.
    LinearForm corner = 0;
    int64_t step = 1;
    int64_t between = 0;
  };
  std::array<Side, 2> sides = {};
};

class ImageProgram : ProductBuilder {
public:
  ImageProgram(StatementOp statement, const Epilogue &epilogue,
               const Image &image)
      : ProductBuilder(statement, epilogue), image(image), shape(image.shape()),
        pixelAxis(image.pixelAxis), channelAxis(1 - pixelAxis),
        channelTile(channelAxis == 0 ? m[1] : k[1]) {
    ArrayRef<int64_t> sizes = plan.getImage();
    ensure(!sizes.empty(), "the plan of an image has its tile");
    tile = {sizes[0], {sizes[1], sizes[2]}, {sizes[3], sizes[4]}};
  }

  void generate() {
    LinearForm width = sizesOf(statement.getDest())[1];
    forEachProduct({plan.getSplits(), countRuns(0), ceilDivide(width, n[1])},
                   [&](const Forms &point) {
                     multiplyBlock(runAt(0, point[1]),
                                   blockAt(point[2], n[1], width), point[0]);
                   });
  }

private:
  /// How many values of each digit a run takes. A plane has two digits.
  SmallVector<std::pair<LinearForm, int64_t>> cutsOf(unsigned axis) {
    const Image::Side &side = image.sides[axis];
    SmallVector<std::pair<LinearForm, int64_t>> cuts;
    for (const LinearForm &count : side.counts)
      cuts.emplace_back(count, 1);
    if (axis == channelAxis) {
      cuts[side.free].second = channelTile;
      for (size_t i : {0, 1})
        if (std::optional<size_t> tap = image.tapAlong(i))
          cuts[*tap].second = tile.taps[i];
      return cuts;
    }
    cuts.pop_back();
    if (tile.images > 1)
      cuts.back().second = tile.images;
    for (size_t i : {0, 1})
      cuts.emplace_back(image.plane[i].count, tile.pixels[i]);
    return cuts;
  }

  Forms gridOf(unsigned axis) {
    return llvm::map_to_vector<2>(cutsOf(axis), [&](const auto &cut) {
      return cut.second == 1 ? cut.first : ceilDivide(cut.first, cut.second);
    });
  }

  LinearForm countRuns(unsigned axis) {
    LinearForm runs = 1;
    for (const LinearForm &count : gridOf(axis))
      runs = multiply(runs, count);
    return runs;
  }

  Run runAt(unsigned axis, const LinearForm &number) {
    SmallVector<Span> spans;
    for (auto [own, cut] :
         llvm::zip_equal(pointAt(number, gridOf(axis)), cutsOf(axis)))
      spans.push_back(cut.second == 1 ? Span{own, 1}
                                      : blockAt(own, cut.second, cut.first));
    Run run{{llvm::map_to_vector<2>(spans, std::mem_fn(&Span::offset)),
             spans[image.sides[axis].free].size}};
    // A run beyond the last still takes one tap of one image, with no elements.
    if (axis == channelAxis) {
      for (size_t i : {0, 1})
        if (std::optional<size_t> tap = image.tapAlong(i))
          run.plane[i].size = max(spans[*tap].size, 1);
      return run;
    }
    if (tile.images > 1)
      run.images = max(spans.end()[-3].size, 1);
    run.plane = {spans.end()[-2], spans.back()};
    auto &[rows, columns] = run.plane;
    run.piece.values.pop_back();
    run.piece.values.back() =
        multiply(rows.offset, image.plane[1].count) + columns.offset;
    run.piece.size = multiply(rows.size, columns.size);
    if (tile.pixels[0] > 1 && image.plane[1].count != tile.pixels[1])
      run.piece.block = {{{rows.offset, max(rows.size, 1)},
                          {columns.offset, max(columns.size, 1)}}};
    return run;
  }

  /// The offsets in the source of the first element of two runs.
  Forms originOf(const std::array<Run, 2> &runs) {
    IndexMap at = image.map;
    for (auto [axis, run] : llvm::zip_equal(image.map.axes, runs))
      for (auto [digit, value] : llvm::zip_equal(axis.digits, run.piece.values))
        at.advance(*this, digit, value);
    for (auto [digit, span] :
         llvm::zip_equal(image.plane, runs[pixelAxis].plane))
      at.advance(*this, digit, span.offset);
    return at.offsets;
  }

  /// The source is a view of rows, columns and channels that an earlier
  /// statement left in L1.
  Staged findResident(const Home &home, const std::array<Run, 2> &runs) {
    const Access &source = image.map.source;
    Forms origin = originOf(runs);
    Staged staged{home.buffer};
    auto [pixel, channel] = placeInMatrix(source, origin);
    staged.channel = channel;
    if (source.rank() == 3) {
      for (auto [i, side] : llvm::enumerate(staged.sides)) {
        ensure(!image.plane[i].walk.moves() ||
                   std::cmp_equal(image.plane[i].walk.axis, i),
               "the pixels of an image in L1 go by rows");
        side = {source.sizes[i], origin[i], shape.plane[i].step,
                shape.plane[i].tapStep};
      }
      return staged;
    }
    // Nothing is padded, and the pixels are evenly spaced along one long row.
    if (const Walk &walk = image.plane[1].walk; walk.moves())
      origin[walk.axis] += walk.step;
    LinearForm step = placeInMatrix(source, origin)[0] - pixel;
    ensure(source.rank() == 2 && step.asConstant(),
           "an image in L1 has rows, or is one row");
    LinearForm last =
        pixel + (runs[pixelAxis].plane[1].size - 1) * step.constantTerm();
    staged.sides = {{{1, 0, 1, 1},
                     {max(last + 1, 0), pixel,
                      std::max<int64_t>(step.constantTerm(), 1), 1}}};
    return staged;
  }

  /// Loads the part of a rectangle that is inside the image. `isUsed` is 1, or
  /// 0 if nothing may be read.
  Staged stageRectangle(const std::array<Run, 2> &runs, LinearForm isUsed) {
    IndexMap part = image.map;
    part.offsets = originOf(runs);
    SmallVector<bool> isFixed(part.offsets.size(), true);
    Staged staged;
    Digits positions(2, {{}, 1});
    for (size_t i : {0, 1}) {
      int axis = image.plane[i].walk.axis;
      if (axis < 0)
        continue;
      Cover cover(shape.plane[i], tile.taps[i]);
      LinearForm first = part.offsets[axis] - cover.lead * cover.pitch;
      Span inside =
          between(first * -1, part.source.sizes[axis] - first, cover.pitch,
                  max(cover.positions(runs[pixelAxis].plane[i].size), 0));
      part.offsets[axis] = first + inside.offset * cover.pitch;
      positions[i] = {{axis, cover.pitch}, inside.size};
      staged.sides[i] = {inside.size, cover.lead - inside.offset, cover.step,
                         cover.between};
      isFixed[axis] = false;
    }
    for (auto [fixed, index, size] :
         llvm::zip_equal(isFixed, part.offsets, part.source.sizes))
      if (fixed)
        isUsed = min(isUsed, max(min(index + 1, size - index), 0));
    positions[0].count = staged.sides[0].size =
        multiply(staged.sides[0].size, isUsed);

    LinearForm count = multiply(positions[0].count, positions[1].count);
    const LinearForm &channels = runs[channelAxis].piece.size;
    part.axes = {{positions, count},
                 {{{image.channel().walk, channels}}, channels}};
    Type element = part.source.elementType();
    staged.pitch =
        bufferFor(Space::L1, positionsOf(shape, tile), 1, element).getRows();
    staged.buffer =
        buffer(Space::L1, tile.images * staged.pitch, channelTile, element);
    loop(runs[pixelAxis].images, [&](const LinearForm &number) {
      IndexMap own = part;
      if (tile.images > 1)
        own.advance(*this, image.map.axes[pixelAxis].digits.end()[-2], number);
      auto [type, dynamic] = typeAndSizes(own.sizes(), element);
      copy(own.unfold(*this, type, dynamic), {},
           from(staged.buffer, {number * staged.pitch, 0}));
    });
    return staged;
  }

  /// For one of the staged images, and the row and column of one of its taps.
  Loader unfolder(const Staged &staged, const Run &pixelRun,
                  const LinearForm &number, const Forms &tap) {
    return [=, this](const Block2D &part) {
      const Span &pixels = part[pixelAxis];
      const Span &channels = part[channelAxis];
      const auto &[down, across] = staged.sides;
      Value dest =
          buffer(Space::L0A, m[0], k[0], image.map.source.elementType());
      cube::UnfoldOp::create(
          *this, from(staged.buffer, {number * staged.pitch, 0}), dest,
          values({pixels.offset, staged.channel + channels.offset, pixels.size,
                  channels.size}),
          value(down.size), value(across.size),
          value(down.corner + tap[0] * down.between),
          value(across.corner + tap[1] * across.between),
          value(max(pixelRun.plane[1].size, 1)),
          ArrayRef{down.step, across.step}, pixelAxis == 1);
      return dest;
    };
  }

  void follow(Access &access, unsigned side, const Image::Piece &piece) {
    std::optional<Access> run = image.cut(*this, access, 0, side, piece);
    ensure(run.has_value(),
           "cube-place-images stores what cannot follow an image");
    access = *run;
  }

  /// Builds `body` with the number of each tap of a run of channels, its row
  /// and column, and its piece.
  void forEachTap(const Run &channels,
                  function_ref<void(const LinearForm &, const Forms &,
                                    const Image::Piece &)>
                      body) {
    Forms counts{channels.plane[0].size, channels.plane[1].size};
    loop(multiply(counts[0], counts[1]), [&](const LinearForm &number) {
      Image::Piece piece = channels.piece;
      Forms tap = pointAt(number, counts);
      for (size_t i : {0, 1})
        if (std::optional<size_t> digit = image.tapAlong(i))
          piece.values[*digit] += tap[i];
      body(number, tap, piece);
    });
  }

  /// One run of K. Taps on K each have a tile of the right operand; those on M
  /// share one, and have sums of their own.
  void multiplyRuns(const std::array<Run, 2> &runs, const Staged &staged,
                    const Span &columns, const LinearForm &earlier,
                    Value sums) {
    auto stageRight = [&](const Image::Piece &piece) {
      Access right = Access::of(matmul.getRhs());
      follow(right, 1, piece);
      right.slice(1, columns.offset, columns.size);
      return stage(right, Space::L0B);
    };
    bool hasTapsOnK = channelAxis == 1;
    loop(runs[pixelAxis].images, [&](const LinearForm &number) {
      Image::Piece pixels = runs[pixelAxis].piece;
      if (tile.images > 1)
        pixels.values.end()[-2] += number;
      Loader shared = hasTapsOnK ? nullptr : stageRight(pixels);
      forEachTap(runs[channelAxis], [&](const LinearForm &count,
                                        const Forms &tap,
                                        const Image::Piece &piece) {
        Step step{unfolder(staged, runs[pixelAxis], number, tap),
                  hasTapsOnK ? stageRight(piece) : shared, runs[1].piece.size,
                  earlier + (hasTapsOnK ? count : number), columns.offset};
        forEachTile(runs[0].piece.size, columns.size, [&](const Block2D &part) {
          multiplyTile(step, part, sums,
                       {part[0].offset + (hasTapsOnK ? 0 : count * m[1]),
                        part[1].offset});
        });
      });
    });
  }

  void multiplyBlock(const Run &rows, const Span &columns,
                     const LinearForm &split) {
    LinearForm runs = countRuns(1);
    LinearForm share = ceilDivide(runs, plan.getSplits());
    LinearForm first = multiply(split, share);
    weighProduct(rows.piece.size,
                 share * (tile.tapCount() * tile.images * k[1]), columns.size);
    Value sums =
        buffer(Space::L0C, m[1] * (channelAxis == 0 ? tile.tapCount() : 1),
               n[1], sumType);
    // A share of K that is empty still has one step, which sets the sums to
    // zero.
    loop(max(min(share, runs - first), 1), [&](const LinearForm &number) {
      LinearForm isUsed = min(max(runs - first - number, 0), 1);
      std::array both{rows, runAt(1, first + number)};
      both[1].piece.size = min(max(both[1].piece.size, 0), isUsed * k[1]);
      std::optional<Home> home = Home::of(image.map.source.root);
      multiplyRuns(
          both, home ? findResident(*home, both) : stageRectangle(both, isUsed),
          columns, number, sums);
    });
    auto drain = [&](const LinearForm &count, const Forms &,
                     const Image::Piece &piece) {
      store(
          sums, [&](Access &access) { follow(access, 0, piece); }, columns,
          count * m[1]);
    };
    channelAxis == 0 ? forEachTap(rows, drain) : drain(0, {}, rows.piece);
  }

  const Image &image;
  ImageShape shape;
  ImageTile tile;
  unsigned pixelAxis, channelAxis;
  int64_t channelTile;
};

} // namespace

void lowerImageProduct(StatementOp statement, const Epilogue &epilogue,
                       const Image &image) {
  ImageProgram(statement, epilogue, image).generate();
}

} // namespace fractile
