//===- TileInterfaces.cpp - How the ops answer the shared passes ----------===//

#include "dialect/tile/Tile.h"

#include <numeric>

using namespace mlir;
using namespace fractile;
using namespace fractile::tile;

#include "dialect/tile/TileAttrInterfaces.cpp.inc"
#include "dialect/tile/TileOpInterfaces.cpp.inc"

//===----------------------------------------------------------------------===//
// ComputedOpInterface
//===----------------------------------------------------------------------===//

OperandRange ComputedOpInterface::getInputTiles() {
  return (*this)->getOperands().take_front(
      llvm::count_if((*this)->getOperandTypes(), llvm::IsaPred<TileType>));
}

std::optional<std::pair<Value, unsigned>>
ComputedOpInterface::findInputAlong(unsigned axis) {
  for (auto [number, input] : llvm::enumerate(getInputTiles())) {
    Axes axes = getAxisMap(number);
    if (auto *own = llvm::find(axes, static_cast<int>(axis)); own != axes.end())
      return std::pair<Value, unsigned>(input, own - axes.begin());
  }
  return std::nullopt;
}

static Axes sameAxes(Value input) {
  Axes axes(typeOf(input).getRank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes MapOp::getAxisMap(unsigned input) {
  Axes axes = sameAxes(getOperand(input));
  std::fill(axes.begin() + getType().getRank(), axes.end(), kContracted);
  return axes;
}

bool MapOp::isElementwise() { return true; }

Axes MatmulOp::getAxisMap(unsigned input) {
  Axes axes = sameAxes(getOperand(input));
  axes[axes.size() - 1 - input] = kContracted;
  return axes;
}

Axes ReduceOp::getAxisMap(unsigned) {
  Axes axes = sameAxes(getSource());
  for (int64_t axis : getAxes())
    axes[axis] = kContracted;
  return axes;
}

bool ReduceOp::takesEpilogue() { return false; }

Axes ScanOp::getAxisMap(unsigned) {
  Axes axes = sameAxes(getSource());
  axes[getAxis()] = kContracted;
  return axes;
}

bool ScanOp::takesEpilogue() { return false; }

bool ScanOp::keepsItsShape() { return true; }

Axes SortOp::getAxisMap(unsigned) {
  Axes axes = sameAxes(getSource());
  axes.back() = kContracted;
  return axes;
}

bool SortOp::takesEpilogue() { return false; }

bool SortOp::keepsItsShape() { return true; }

//===----------------------------------------------------------------------===//
// LoopOpInterface
//===----------------------------------------------------------------------===//

IndexLimits LoopOp::getLimits(unsigned) { return {getCount()}; }

bool tile::isOnDevice(Operation *op) {
  auto loop = op->getParentOfType<LoopOpInterface>();
  return loop && (loop.runsOnDevice() || isOnDevice(loop));
}

//===----------------------------------------------------------------------===//
// KernelOpInterface
//===----------------------------------------------------------------------===//

LogicalResult tile::refuseInKernel(Operation *op) {
  return op->emitOpError("cannot appear here in a kernel");
}

static LogicalResult refuseIf(bool isRefused, Operation *op) {
  return isRefused ? refuseInKernel(op) : success();
}

LogicalResult ViewOp::verifyInKernel() { return refuseIf(getPadded(), *this); }

LogicalResult UnfoldOp::verifyInKernel() {
  return refuseIf(std::ssize(getSteps()) > kMaxRank, *this);
}

LogicalResult MatmulOp::verifyInKernel() {
  return refuseIf(getPlan().has_value(), *this);
}

LogicalResult MapOp::verifyInKernel() {
  return refuseIf(
      llvm::any_of(getBody()->getArgumentTypes(), llvm::IsaPred<TileType>),
      *this);
}

LogicalResult MoveOp::verifyInKernel() {
  return refuseIf(!getUpcoming().empty(), *this);
}

LogicalResult AllocOp::verifyInKernel() {
  return refuseIf(getLayout() || getResultNumber() || getPlace(), *this);
}
