//===- Body.h - The syntax of a region of one block -------------*- C++ -*-===//
//
// Ops write `custom<Body>($region)`. Given `$region` alone, the generated
// parser frees a region that fails to parse while earlier ops may still use its
// values, by name, ahead of their definition.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_DIALECT_BODY_H
#define FRACTILE_DIALECT_BODY_H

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

} // namespace fractile

#endif // FRACTILE_DIALECT_BODY_H
