//===- AddressBuilder.h - Builds the addresses of elements ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_ADDRESSBUILDER_H
#define FRACTILE_COMPILER_BUILDERS_ADDRESSBUILDER_H

#include "compiler/analysis/Access.h"
#include "compiler/builders/IndexBuilder.h"

namespace fractile {

/// Applies a buffer's layout. All distances are in bytes.
class AddressBuilder : public IndexBuilder {
public:
  using IndexBuilder::IndexBuilder;

  /// The address of the argument or `alloc` that `tile` aliases.
  mlir::Value baseOf(mlir::Value tile);

  /// From that address to an element.
  LinearForm offsetOf(const Access &access, llvm::ArrayRef<LinearForm> index);

  /// From that address to the first element of an `Access::root`.
  LinearForm originOf(mlir::Value root);

  /// Between neighbours along an axis that is not blocked.
  LinearForm strideAlong(const Access &access, unsigned axis);

  /// Between elements, or between blocks if the axis is blocked.
  LinearForm strideOf(mlir::Value root, unsigned axis);

  LinearForm byteOffset(mlir::Value root, unsigned axis,
                        const LinearForm &index);

  mlir::Value address(const Access &access, llvm::ArrayRef<LinearForm> index);
  mlir::Value offsetBy(mlir::Value pointer, const LinearForm &bytes);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_ADDRESSBUILDER_H
