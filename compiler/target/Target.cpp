//===- Target.cpp - All that differs from one target to another -----------===//

#include "compiler/target/Target.h"

#include "compiler/analysis/Ensure.h"
#include "dialect/tile/Tile.h"

using namespace mlir;

namespace fractile {

using namespace tile;

const TargetFinder &TargetFinder::of(MLIRContext *context) {
  auto *finder = context->getOrLoadDialect<TileDialect>()
                     ->getRegisteredInterface<TargetFinder>();
  ensure(finder != nullptr, "the driver has registered the dialects");
  return *finder;
}

StringRef targetNameOf(Operation *op) {
  while (op->getParentOp() != nullptr)
    op = op->getParentOp();
  auto name = op->getAttrOfType<StringAttr>(TileDialect::kTargetAttr);
  return name ? name.getValue() : StringRef();
}

const Target &Target::of(Operation *op) {
  const TargetFinder &finder = TargetFinder::of(op->getContext());
  if (StringRef name = targetNameOf(op); !name.empty()) {
    llvm::Expected<const Target &> target = finder.find(name);
    if (target)
      return *target;
    // Only hand-written IR gets here: `tile-set-target` checks the name.
    op->emitError(toString(target.takeError()));
  }
  return cantFail(finder.find("cpu"));
}

} // namespace fractile
