//===- Signature.cpp - A kernel's arguments, in the runtime's terms -------===//

#include "compiler/driver/Signature.h"

#include "compiler/analysis/Access.h"

using namespace mlir;

namespace fractile {

using namespace tile;

static_assert(runtime::kDynamic == ShapedType::kDynamic);
static_assert(runtime::kSizeLimit == kMaxRunTimeIndex);

runtime::Signature readSignature(func::FuncOp kernel) {
  runtime::Signature signature;
  for (BlockArgument argument : kernel.getArguments()) {
    unsigned number = argument.getArgNumber();
    auto name =
        kernel.getArgAttrOfType<StringAttr>(number, TileDialect::kNameAttr);
    runtime::Parameter &parameter = signature.parameters.emplace_back();
    parameter.name = name ? name.str() : "arg" + std::to_string(number);
    parameter.scalar =
        kernel.getArgAttr(number, TileDialect::kScalarAttr) != nullptr;
    parameter.dtype = toDType(typeOf(argument).getElementType());
    for (auto [size, axis] : llvm::zip_equal(typeOf(argument).getShape(),
                                             layoutOf(argument).getAxes()))
      parameter.axes.push_back({size, axis.stride, axis.block, axis.inner});
  }

  auto note = [&](Value tile, bool writes) {
    if (auto argument = dyn_cast<BlockArgument>(rootOf(tile))) {
      runtime::Parameter &parameter =
          signature.parameters[argument.getArgNumber()];
      (writes ? parameter.written : parameter.read) = true;
    }
  };
  DenseSet<Value> written = rootsWrittenBy(kernel);
  for (const Touch &touch : touchesOf(kernel)) {
    note(touch.tile, touch.writes);
    Value root = rootOf(touch.tile);
    if (!isa<LoadOp>(touch.op) ||
        isa_and_present<IotaOp, DataOp>(root.getDefiningOp()))
      continue;
    if (auto argument = dyn_cast<BlockArgument>(root);
        argument && !written.contains(root))
      signature.parameters[argument.getArgNumber()].steers = true;
    else
      signature.steersItself = true;
  }
  for (Value tile : kernel.front().getTerminator()->getOperands()) {
    runtime::Result &result = signature.results.emplace_back();
    result.dtype = toDType(typeOf(tile).getElementType());
    StorageAttr storage = storageOf(tile);
    result.order = storage.getOrder();
    result.blocks = storage.getBlocks();
    result.format = storage.getFormat();
    if (auto argument = dyn_cast<BlockArgument>(tile))
      result.argument = argument.getArgNumber();
    else
      note(tile, /*writes=*/false);
  }
  signature.tuple = kernel->hasAttr(TileDialect::kTupleAttr);
  return signature;
}

void setLayouts(func::FuncOp kernel,
                ArrayRef<std::vector<runtime::Axis>> layouts) {
  for (auto [number, axes] :
       llvm::zip(llvm::seq(kernel.getNumArguments()), layouts)) {
    SmallVector<AxisLayout> layout;
    for (const runtime::Axis &axis : axes)
      layout.push_back({axis.stride, axis.block, axis.inner});
    kernel.setArgAttr(number, TileDialect::kLayoutAttr,
                      LayoutAttr::get(kernel.getContext(), layout));
  }
}

} // namespace fractile
