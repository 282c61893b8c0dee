//===- Chain.h - Convolutions that can hand their images on in L1 ---------===//

#ifndef FRACTILE_COMPILER_CUBE_IMAGES_CHAIN_H
#define FRACTILE_COMPILER_CUBE_IMAGES_CHAIN_H

#include "compiler/cube/images/Operands.h"
#include "compiler/cube/tasks/Nest.h"

namespace fractile {

/// A statement whose result is some images, each with rows of pixels.
struct Layer {
  tile::StatementOp statement;
  /// Its axes for the images, unless there is just one, and for the pixels.
  std::optional<unsigned> imageAxis;
  unsigned pixelAxis;
  int64_t height, width;

  /// The operand that has the pixels.
  unsigned side() const {
    return pixelAxis + 2 -
           tile::StatementOp(statement).getDest().getType().getRank();
  }

  /// Keeps some rows of one image in any of its tiles.
  bool narrow(IndexBuilder &builder, IndexMap &map, const Axes &axes,
              const LinearForm &image, const Span &rows) const;
};

/// A local tile that one layer writes whole, and that only the next reads, as
/// its operand.
struct Link {
  static std::optional<Link> find(tile::StatementOp reader);

  /// How many rows of the tile some rows of the reader's result take, and
  /// which.
  int64_t mostRowsFor(int64_t rows) const;
  Span rowsFor(NestBuilder &builder, const Span &rows, int64_t most) const;

  /// Whether the reader takes each position once, in order, so that the tile is
  /// a plain matrix to it.
  bool isPointwise() const;

  /// Whether the cube core alone can finish the writer.
  bool endsOnCube() const;

  /// The positions of a slice with so many rows. Windows get room for two,
  /// since passes take an axis of one row for no axis.
  int64_t positionsFor(int64_t rows) const {
    return std::max<int64_t>(rows, isPointwise() ? 1 : 2) * writer.width;
  }
  int64_t channels() const {
    return read.source.sizes[channelAxis].constantTerm();
  }

  tile::AllocOp tile;
  Layer writer, reader;
  IndexMap written, read;
  /// Axes of the tile.
  int rowAxis, columnAxis, channelAxis;
  /// The reader's steps along the rows and the columns.
  std::array<ImageShape::Axis, 2> plane;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_IMAGES_CHAIN_H
