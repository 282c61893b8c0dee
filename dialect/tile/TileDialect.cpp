//===- TileDialect.cpp - Registration and argument attributes -------------===//

#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace fractile::tile;

#include "dialect/tile/TileDialect.cpp.inc"

void TileDialect::initialize() {
  registerAttributesAndTypes();
  addOperations<
#define GET_OP_LIST
#include "dialect/tile/TileOps.cpp.inc"
      >();
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op,
                                                    unsigned regionIndex,
                                                    unsigned argIndex,
                                                    NamedAttribute attribute) {
  auto emitError = [&] {
    return op->emitError() << "argument " << argIndex << ": ";
  };
  if (attribute.getName() == kNameAttr) {
    if (!isa<StringAttr>(attribute.getValue()))
      return emitError() << kNameAttr << " must be a string";
    return success();
  }
  auto type = dyn_cast<TileType>(
      cast<FunctionOpInterface>(op).getArgumentTypes()[argIndex]);
  if (attribute.getName() == kScalarAttr) {
    if (!type || type.getRank() != 0)
      return emitError() << kScalarAttr << " must be on a tile without axes";
    return success();
  }
  if (attribute.getName() != kLayoutAttr)
    return emitError() << "unknown attribute " << attribute.getName();

  auto layout = dyn_cast<LayoutAttr>(attribute.getValue());
  if (!layout || !type)
    return emitError() << kLayoutAttr << " must be a #tile.layout on a tile";
  return verifyLayout(emitError, layout, type);
}
