//===- ImageProgram.h - A convolution on the cube cores ---------*- C++ -*-===//
//
//   for each tile of pixels and of N that falls to this core:
//     for each block of channels:  copy a rectangle of the image to L1
//       for each tap:              copy the filter's tile to L1, or bypass it
//         for each L0 tile:        unfold into L0A; load L0B; mmad
//     drain L0C; see Drain.h
//
// For the gradient of a filter, pixels and channels change places.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_IMAGEPROGRAM_H
#define FRACTILE_COMPILER_CUBE_LOWER_IMAGEPROGRAM_H

#include "compiler/cube/lower/Epilogue.h"
#include "compiler/cube/plan/Image.h"

namespace fractile {

/// Builds the program of a planned statement, whose left operand is `image`.
void lowerImageProduct(tile::StatementOp statement, const Epilogue &epilogue,
                       const Image &image);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_IMAGEPROGRAM_H
