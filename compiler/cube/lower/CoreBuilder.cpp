//===- CoreBuilder.cpp - Builds one statement's part of a core's program --===//

#include "compiler/cube/lower/CoreBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

CoreBuilder::CoreBuilder(StatementOp statement, cube::Unit unit)
    : NestBuilder(statement), chip(chipOf(statement)),
      isAlone(!taskOf(statement)), unit(unit) {
  task = taskOf(statement);
}

void CoreBuilder::forEachItem(const Forms &counts,
                              function_ref<void(const Forms &)> body,
                              int64_t band) {
  if (isAlone) {
    body(openTask(counts, unit, band));
    return;
  }
  LinearForm items = 1;
  for (const LinearForm &count : counts)
    items = multiply(items, count);
  loop(items, [&](const LinearForm &number) { body(pointAt(number, counts)); });
}

Value CoreBuilder::buffer(cube::Space space, int64_t rows, int64_t columns,
                          Type elementType) {
  return cube::AllocOp::create(
      *this, bufferFor(space, rows, columns, elementType), IntegerAttr(),
      /*slots=*/1, IntegerAttr());
}

Value CoreBuilder::from(Value buffer, const std::array<LinearForm, 2> &corner,
                        IntegerAttr half) {
  if (corner[0] == 0 && corner[1] == 0 && !half)
    return buffer;
  return cube::WindowOp::create(*this, buffer.getType(), buffer,
                                value(corner[0]), value(corner[1]), nullptr,
                                half);
}

SmallVector<Value> CoreBuilder::values(ArrayRef<LinearForm> forms) {
  return llvm::map_to_vector(
      forms, [&](const LinearForm &form) { return value(form); });
}

void CoreBuilder::copy(Value source, ArrayRef<LinearForm> window, Value dest,
                       bool transpose) {
  cube::CopyOp::create(*this, source, dest, values(window), transpose,
                       /*add=*/false);
}

void CoreBuilder::weigh(const LinearForm &cycles) {
  cube::WeighOp::create(*this, value(cycles));
}

} // namespace fractile
