//===- CheckBuilder.h - Builds run-time checks ------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_CHECKBUILDER_H
#define FRACTILE_COMPILER_BUILDERS_CHECKBUILDER_H

#include "compiler/builders/IndexBuilder.h"
#include "dialect/tile/Tile.h"

namespace fractile {

/// Builds no check that is proved to hold.
class CheckBuilder : public IndexBuilder {
public:
  using IndexBuilder::IndexBuilder;

  /// `shown` stand for `{0}` and `{1}` in the message.
  void require(tile::Fault fault, mlir::Value condition,
               llvm::StringRef message, llvm::ArrayRef<LinearForm> shown);

  void requireEqual(const LinearForm &a, const LinearForm &b,
                    llvm::StringRef message);
};

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_CHECKBUILDER_H
