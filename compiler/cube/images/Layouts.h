//===- Layouts.h - Puts a convolution's tiles in the orders that the cube loads
// fast ===//

#ifndef FRACTILE_COMPILER_CUBE_IMAGES_LAYOUTS_H
#define FRACTILE_COMPILER_CUBE_IMAGES_LAYOUTS_H

#include "dialect/tile/Tile.h"

namespace fractile {

/// The cube's loads and fixpipe go along channels, and pay for each element
/// where those lie apart. So the vector cores first copy an image with its
/// channels in blocks and a filter into fractals, and afterwards turn a result
/// that has its pixels together.
void layOutConvolution(tile::StatementOp statement, bool keepsSource,
                       bool keepsDest);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_IMAGES_LAYOUTS_H
