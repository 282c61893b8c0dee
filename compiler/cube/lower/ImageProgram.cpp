//===- ImageProgram.cpp - A convolution on the cube cores -----------------===//

#include "compiler/cube/lower/ImageProgram.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/lower/ProductBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

namespace {

/// What an L1 tile covers of M or of K.
struct Run {
  Image::Piece piece;
  /// For pixels, their rows and columns.
  Block2D plane;
};

class ImageProgram : ProductBuilder {
public:
  ImageProgram(StatementOp statement, const Epilogue &epilogue,
               const Image &image)
      : ProductBuilder(statement, epilogue), image(image),
        rectangle(image.rectangle(CubeTiling::of(matmul), chipOf(statement))),
        channelAxis(1 - image.pixelAxis),
        channelTile(channelAxis == 0 ? m[1] : k[1]) {}

  void generate() {
    LinearForm width = sizesOf(statement.getDest())[1];
    forEachProduct({plan.getSplits(), countRuns(0), ceilDivide(width, n[1])},
                   [&](const Forms &point) {
                     multiplyBlock(runAt(0, point[1]),
                                   blockAt(point[2], n[1], width), point[0]);
                   });
  }

private:
  /// How many values each digit of an axis takes from run to run. A plane has
  /// two.
  Forms gridOf(unsigned axis) {
    const Image::Side &side = image.sides[axis];
    Forms grid = side.counts;
    if (axis == channelAxis) {
      grid[side.free] = ceilDivide(side.length(), channelTile);
      for (size_t tap : rectangle.taps)
        grid[tap] = 1;
      return grid;
    }
    grid.pop_back();
    for (auto [digit, cover] : llvm::zip_equal(image.plane, rectangle.covers))
      grid.push_back(ceilDivide(digit.count, cover.pixels));
    return grid;
  }

  LinearForm countRuns(unsigned axis) {
    LinearForm runs = 1;
    for (const LinearForm &count : gridOf(axis))
      runs = multiply(runs, count);
    return runs;
  }

  Run runAt(unsigned axis, const LinearForm &number) {
    const Image::Side &side = image.sides[axis];
    Run run{{pointAt(number, gridOf(axis)), 0}, {}};
    auto &[values, size] = run.piece;
    if (axis == channelAxis) {
      Span channels = blockAt(values[side.free], channelTile, side.length());
      values[side.free] = channels.offset;
      size = channels.size;
      return run;
    }
    for (size_t i : {1, 0})
      run.plane[i] = blockAt(values.pop_back_val(), rectangle.covers[i].pixels,
                             image.plane[i].count);
    auto &[rows, columns] = run.plane;
    values.push_back(multiply(rows.offset, image.plane[1].count) +
                     columns.offset);
    size = multiply(rows.size, columns.size);
    return run;
  }

  /// A rectangle in L1.
  struct Staged {
    Value buffer;
    /// The part of it that is inside the image, which is all that L1 holds.
    Block2D inside;
  };

  /// The offsets in the source of the first element of two runs.
  Forms originOf(const std::array<Run, 2> &runs) {
    IndexMap at = image.map;
    for (auto [axis, run] : llvm::zip_equal(image.map.axes, runs))
      for (auto [digit, value] : llvm::zip_equal(axis.digits, run.piece.values))
        at.advance(*this, digit, value);
    for (auto [digit, span] :
         llvm::zip_equal(image.plane, runs[image.pixelAxis].plane))
      at.advance(*this, digit, span.offset);
    return at.offsets;
  }

  /// `isUsed` is 1, or 0 if nothing may be read.
  Staged stageRectangle(const std::array<Run, 2> &runs, LinearForm isUsed) {
    IndexMap part = image.map;
    part.offsets = originOf(runs);
    SmallVector<bool> isFixed(part.offsets.size(), true);
    Staged staged{{}, {{{0, 1}, {0, 1}}}};
    Digits positions(2, {{}, 1});
    for (size_t i : {0, 1}) {
      int axis = image.plane[i].walk.axis;
      if (axis < 0)
        continue;
      const Image::Cover &cover = rectangle.covers[i];
      LinearForm first = part.offsets[axis] - cover.lead * cover.pitch;
      Span inside =
          between(first * -1, part.source.sizes[axis] - first, cover.pitch,
                  max(cover.positions(runs[image.pixelAxis].plane[i].size), 0));
      part.offsets[axis] = first + inside.offset * cover.pitch;
      positions[i] = {{axis, cover.pitch}, inside.size};
      staged.inside[i] = inside;
      isFixed[axis] = false;
    }
    for (auto [fixed, index, size] :
         llvm::zip_equal(isFixed, part.offsets, part.source.sizes))
      if (fixed)
        isUsed = min(isUsed, max(min(index + 1, size - index), 0));
    staged.inside[0].size = multiply(staged.inside[0].size, isUsed);
    positions[0].count = staged.inside[0].size;

    LinearForm count = multiply(positions[0].count, positions[1].count);
    const LinearForm &channels = runs[channelAxis].piece.size;
    part.axes = {{positions, count},
                 {{{image.channel().walk, channels}}, channels}};
    auto [type, dynamic] =
        typeAndSizes(part.sizes(), part.source.elementType());
    staged.buffer = buffer(Space::L1, rectangle.positions(), channelTile,
                           type.getElementType());
    copy(part.unfold(*this, type, dynamic), {}, staged.buffer);
    return staged;
  }

  /// `taps` are the digits beside the channel.
  Loader unfolder(const Staged &staged, const Block2D &plane,
                  const Forms &taps) {
    Forms corner;
    for (auto [pixel, cover, inside] :
         llvm::zip_equal(image.plane, rectangle.covers, staged.inside)) {
      corner.push_back(cover.lead - inside.offset);
      for (size_t tap : rectangle.taps)
        if (Walk walk = image.map.axes[channelAxis].digits[tap].walk;
            walk.axis == pixel.walk.axis)
          corner.back() += taps[tap] * (walk.step / cover.pitch);
    }
    return [=, this](const Block2D &part) {
      const Span &pixels = part[image.pixelAxis];
      const Span &channels = part[channelAxis];
      Value dest =
          buffer(Space::L0A, m[0], k[0], image.map.source.elementType());
      cube::UnfoldOp::create(
          *this, staged.buffer, dest,
          values({pixels.offset, channels.offset, pixels.size, channels.size}),
          value(staged.inside[0].size), value(staged.inside[1].size),
          value(corner[0]), value(corner[1]), value(max(plane[1].size, 1)),
          ArrayRef{rectangle.covers[0].step, rectangle.covers[1].step},
          image.pixelAxis == 1);
      return dest;
    };
  }

  Access follow(Value tile, unsigned side, const Image::Piece &piece) {
    std::optional<Access> run =
        image.cut(*this, Access::of(tile), 0, side, piece);
    ensure(run.has_value(),
           "cube-place-images stores what cannot follow an image");
    return *run;
  }

  void multiplyBlock(const Run &rows, const Span &columns,
                     const LinearForm &split) {
    Forms tapCounts(image.sides[1].counts.size(), 1);
    int64_t taps = 1;
    for (size_t tap : rectangle.taps) {
      tapCounts[tap] = image.sides[1].counts[tap];
      taps *= tapCounts[tap].constantTerm();
    }
    LinearForm runs = countRuns(1);
    LinearForm share = ceilDivide(runs, plan.getSplits());
    LinearForm first = multiply(split, share);

    weighProduct(rows.piece.size, share * (taps * k[1]), columns.size);
    Value sums = buffer(Space::L0C, m[1], n[1], sumType);
    // A share of K that is empty still has one step, which sets the sums to
    // zero.
    loop(max(min(share, runs - first), 1), [&](const LinearForm &number) {
      LinearForm isUsed = min(max(runs - first - number, 0), 1);
      std::array both{rows, runAt(1, first + number)};
      both[1].piece.size = min(max(both[1].piece.size, 0), isUsed * k[1]);
      Staged staged = stageRectangle(both, isUsed);
      loop(taps, [&](const LinearForm &tap) {
        Image::Piece piece = both[1].piece;
        Forms digits = pointAt(tap, tapCounts);
        for (size_t digit : rectangle.taps)
          piece.values[digit] = digits[digit];
        Access filter = follow(matmul.getRhs(), 1, piece);
        filter.slice(1, columns.offset, columns.size);
        Step step{unfolder(staged, both[image.pixelAxis].plane, digits),
                  stage(filter, Space::L0B), piece.size, number + tap,
                  columns.offset};
        forEachTile(rows.piece.size, columns.size, [&](const Block2D &tile) {
          multiplyTile(step, tile, sums, {tile[0].offset, tile[1].offset});
        });
      });
    });
    store(sums, follow(statement.getDest(), 0, rows.piece), columns);
  }

  const Image &image;
  Image::Rectangle rectangle;
  unsigned channelAxis;
  int64_t channelTile;
};

} // namespace

void lowerImageProduct(StatementOp statement, const Epilogue &epilogue,
                       const Image &image) {
  ImageProgram(statement, epilogue, image).generate();
}

} // namespace fractile
