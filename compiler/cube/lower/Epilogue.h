//===- Epilogue.h - What mmad and fixpipe can do to a product ---*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_LOWER_EPILOGUE_H
#define FRACTILE_COMPILER_CUBE_LOWER_EPILOGUE_H

#include "compiler/analysis/Statement.h"

namespace fractile {

/// `relu((product + bias) * scale)`, rounded once, with any step left out.
/// To `i8` it is `round(...) + offset`, saturated.
struct Epilogue {
  tile::MatmulOp matmul;
  /// Tiles that are the same in each row.
  mlir::Value bias = {};
  mlir::Value scale = {};
  mlir::Value offset = {};
  /// A constant scale.
  mlir::FloatAttr factor = {};
  bool relu = false;

  /// The epilogue that stores `tile` as `stored`, if there is one. A chip
  /// without fixpipe takes any, as the maps that it is.
  /// `isTransposed` asks it of the transposed statement.
  static std::optional<Epilogue> match(mlir::Value tile, mlir::Type stored,
                                       bool isTransposed = false);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_LOWER_EPILOGUE_H
