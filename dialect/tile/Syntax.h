//===- Syntax.h - Syntax that the dialects share ----------------*- C++ -*-===//
//
// Ops write `custom<Body>($region)`. Given `$region` alone, the generated
// parser frees a region that fails to parse while earlier ops may still use its
// values, by name, ahead of their definition.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_DIALECT_TILE_SYNTAX_H
#define FRACTILE_DIALECT_TILE_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace fractile {

inline mlir::ParseResult parseBody(mlir::OpAsmParser &parser,
                                   mlir::Region &region) {
  if (parser.parseRegion(region)) {
    for (mlir::Block &block : region)
      block.dropAllDefinedValueUses();
    return mlir::failure();
  }
  if (region.empty())
    region.emplaceBlock();
  return mlir::success();
}

/// Leaves out a terminator that yields nothing.
inline void printBody(mlir::OpAsmPrinter &printer, mlir::Operation *,
                      mlir::Region &region) {
  mlir::Block &block = region.front();
  printer.printRegion(region, /*printEntryBlockArgs=*/true,
                      !block.empty() && block.back().getNumOperands() > 0);
}

inline mlir::FailureOr<llvm::SmallVector<int64_t>>
parseSizes(mlir::AsmParser &parser) {
  llvm::SmallVector<int64_t> sizes;
  if (parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(sizes.emplace_back());
      }))
    return mlir::failure();
  return sizes;
}

} // namespace fractile

#endif // FRACTILE_DIALECT_TILE_SYNTAX_H
