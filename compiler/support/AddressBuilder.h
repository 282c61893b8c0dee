//===- AddressBuilder.h - Builds the addresses of elements ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_SUPPORT_ADDRESSBUILDER_H
#define FRACTILE_COMPILER_SUPPORT_ADDRESSBUILDER_H

#include "compiler/analysis/Access.h"
#include "compiler/support/IndexBuilder.h"

namespace fractile {

/// Applies a buffer's layout. All distances are in bytes.
class AddressBuilder : public IndexBuilder {
public:
  using IndexBuilder::IndexBuilder;

  mlir::Value baseOf(mlir::Value root);

  /// Between elements, or between blocks if the axis is blocked.
  LinearForm strideOf(mlir::Value root, unsigned axis);

  LinearForm byteOffset(mlir::Value root, unsigned axis,
                        const LinearForm &index);

  mlir::Value address(const Access &access, llvm::ArrayRef<LinearForm> index);
  mlir::Value offsetBy(mlir::Value pointer, const LinearForm &bytes);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_SUPPORT_ADDRESSBUILDER_H
