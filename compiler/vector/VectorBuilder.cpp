//===- VectorBuilder.cpp - Builds loads, stores and conversions -----------===//

#include "compiler/vector/VectorBuilder.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/target/Target.h"
#include "compiler/vector/Conversions.h"
#include "compiler/vector/Loops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace fractile {

using namespace tile;

/// Arguments may have any alignment.
constexpr unsigned kAlignment = 1;

Type withWidth(Type scalar, int64_t width) {
  return width == 1 ? scalar : VectorType::get(width, scalar);
}

int64_t widthOf(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getNumElements() : 1;
}

const VectorIsa &isaOf(Operation *op) {
  return Target::of(op).emitter().machine.isa;
}

VectorBuilder::VectorBuilder(Operation *op)
    : AddressBuilder(op), isa(isaOf(op)) {}

Value VectorBuilder::mask(const Lanes &lanes) {
  auto type = VectorType::get(lanes.width, getI1Type());
  if (std::optional<int64_t> count = lanes.count.asConstant()) {
    SmallVector<bool> bits(lanes.width);
    std::fill_n(bits.begin(), *count, true);
    return constant(DenseElementsAttr::get(type, bits));
  }
  Value numbers = constant(getI32VectorAttr(
      llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes.width)))));
  Value limit =
      arith::IndexCastOp::create(*this, getI32Type(), value(lanes.count));
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, numbers,
                               splat(limit, lanes.width));
}

Value VectorBuilder::loadBits(Value pointer, Type scalar, const Lanes &lanes) {
  Type type = withWidth(scalar, lanes.width);
  if (lanes.isFull())
    return LLVM::LoadOp::create(*this, type, pointer, kAlignment);
  int64_t count = lanes.count.constantTerm();
  if (isa.hasMasks || !lanes.count.asConstant())
    return LLVM::MaskedLoadOp::create(*this, type, pointer, mask(lanes),
                                      constant(getZeroAttr(type)), kAlignment);
  auto part = VectorType::get(count, scalar);
  SmallVector<int64_t> picks(lanes.width, count);
  std::iota(picks.begin(), picks.begin() + count, 0);
  return shuffle(LLVM::LoadOp::create(*this, part, pointer, kAlignment),
                 constant(getZeroAttr(part)), picks);
}

void VectorBuilder::storeBits(Value bits, Value pointer, const Lanes &lanes) {
  if (!lanes.isFull()) {
    if (isa.hasMasks || !lanes.count.asConstant()) {
      LLVM::MaskedStoreOp::create(*this, bits, pointer, mask(lanes),
                                  kAlignment);
      return;
    }
    bits = shuffle(bits, bits,
                   llvm::to_vector(llvm::seq(lanes.count.constantTerm())));
  }
  LLVM::StoreOp::create(*this, bits, pointer, kAlignment);
}

bool loadsVectorsAlong(Value tile, unsigned axis, int64_t width) {
  return llvm::all_of(leavesOf(tile), [&](const Node &leaf) {
    Access access = Access::of(leaf.tile);
    int64_t group = std::max(access.runAlong(axis), access.repeatAlong(axis));
    // Even one repeated element of an unfold may be padding, with no address.
    return group % width == 0 && !goesThroughUnfold(leaf.tile);
  });
}

bool isStridedAlong(const Access &access, unsigned axis) {
  return access.repeatAlong(axis) == 1 && !access.isIota() &&
         access.runAlong(axis) == 1;
}

bool alternatesAlong(const Access &access, unsigned axis) {
  return !access.isIota() && access.strideAlong(axis) == 2;
}

Value VectorBuilder::loadAlternate(Value pointer, Type scalar,
                                   const Lanes &lanes) {
  int64_t width = lanes.width;
  SmallVector<int64_t> picks;
  if (!lanes.isFull()) {
    for (int64_t lane = 0; lane < width; ++lane)
      picks.push_back(2 * lane);
    Value both =
        loadBits(pointer, scalar, {2 * width, max(lanes.count * 2 - 1, 0)});
    return shuffle(both, both, picks);
  }
  // The second load starts one early, to end on the last element.
  for (int64_t lane = 0; lane < width; ++lane)
    picks.push_back(2 * lane + (2 * lane >= width ? 1 : 0));
  int64_t bytes = scalar.getIntOrFloatBitWidth() / 8;
  return shuffle(
      loadBits(pointer, scalar, lanes),
      loadBits(offsetBy(pointer, (width - 1) * bytes), scalar, lanes), picks);
}

int64_t VectorBuilder::widestAlong(const Access &access, unsigned axis) const {
  return access.layoutAlong(axis).isBlocked()
             ? std::gcd(isa.lanes, std::max(access.runAlong(axis),
                                            access.repeatAlong(axis)))
             : isa.lanes;
}

Value VectorBuilder::ramp(const LinearForm &first, const LinearForm &step,
                          int64_t width) {
  auto spread = [&](const LinearForm &form) {
    return splat(createOrFold<arith::IndexCastOp>(getI64Type(), value(form)),
                 width);
  };
  if (width == 1 || step == 0)
    return spread(first);
  Value lanes = constant(getI64VectorAttr(llvm::to_vector(llvm::seq(width))));
  return arith::AddIOp::create(
      *this, spread(first), arith::MulIOp::create(*this, lanes, spread(step)));
}

Value VectorBuilder::laneAddresses(const Access &access,
                                   ArrayRef<LinearForm> index, unsigned axis,
                                   int64_t width) {
  Value first = address(access, index);
  return LLVM::GEPOp::create(*this, VectorType::get(width, first.getType()),
                             getI8Type(), first,
                             ramp(0, strideAlong(access, axis), width));
}

Value VectorBuilder::readAlong(const Access &access, ArrayRef<LinearForm> index,
                               unsigned axis, const Lanes &lanes) {
  if (access.isIota()) {
    const Access::Coordinate &only = access.coordinates.front();
    return ramp(only.at(index), access.rootAxisOf(axis) ? only.walk.step : 0,
                lanes.width);
  }
  Type stored = storageType(access.elementType());
  if (lanes.width == 1 || access.repeatAlong(axis) > 1)
    return splat(loadBits(address(access, index), stored, Lanes::full(1)),
                 lanes.width);
  if (!isStridedAlong(access, axis))
    return loadBits(address(access, index), stored, lanes);
  if (alternatesAlong(access, axis))
    return loadAlternate(address(access, index), stored, lanes);
  Type type = withWidth(stored, lanes.width);
  return LLVM::masked_gather::create(
      *this, type, laneAddresses(access, index, axis, lanes.width), mask(lanes),
      constant(getZeroAttr(type)), kAlignment);
}

void VectorBuilder::writeAlong(Value bits, const Access &access,
                               ArrayRef<LinearForm> index, unsigned axis,
                               const Lanes &lanes) {
  if (lanes.width == 1 || access.runAlong(axis) > 1)
    storeBits(bits, address(access, index), lanes);
  else
    LLVM::masked_scatter::create(
        *this, bits, laneAddresses(access, index, axis, lanes.width),
        mask(lanes), kAlignment);
}

Value VectorBuilder::load(const Access &access, ArrayRef<LinearForm> index,
                          const Lanes &lanes) {
  Type element = access.elementType();
  return fromStorage(
      *this, loadBits(address(access, index), storageType(element), lanes),
      element);
}

void VectorBuilder::store(Value value, const Access &access,
                          ArrayRef<LinearForm> index, const Lanes &lanes) {
  storeBits(toStorage(*this, value, access.elementType()),
            address(access, index), lanes);
}

Value VectorBuilder::splat(Value scalar, int64_t width) {
  if (width == 1)
    return scalar;
  return vector::BroadcastOp::create(
      *this, VectorType::get(width, scalar.getType()), scalar);
}

Value VectorBuilder::splatConstant(TypedAttr scalar, int64_t width) {
  if (width == 1)
    return constant(scalar);
  return constant(
      DenseElementsAttr::get(VectorType::get(width, scalar.getType()), scalar));
}

Value VectorBuilder::shuffle(Value a, Value b, ArrayRef<int64_t> picks) {
  return vector::ShuffleOp::create(*this, a, b, picks);
}

Value VectorBuilder::concatenate(ArrayRef<Value> parts) {
  if (parts.size() == 1)
    return parts.front();
  Value low = concatenate(parts.take_front(parts.size() / 2));
  Value high = concatenate(parts.drop_front(parts.size() / 2));
  return shuffle(low, high, llvm::to_vector(llvm::seq(2 * widthOf(low))));
}

VectorBuilder::Carried
VectorBuilder::fold(const LinearForm &count, Carried carried,
                    function_ref<void(Carried &, const LinearForm &)> step) {
  if (count == 0)
    return carried;
  if (count == 1) {
    step(carried, 0);
    return carried;
  }
  auto loop =
      scf::ForOp::create(*this, value(0), value(count), value(1), carried);
  if (provablyAtMost(1, count))
    loop->setDiscardableAttr(kRunsOnceAttr, getUnitAttr());
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  carried.assign(loop.getRegionIterArgs().begin(),
                 loop.getRegionIterArgs().end());
  step(carried, LinearForm::ofAtom(loop.getInductionVar()));
  scf::YieldOp::create(*this, carried);
  return loop.getResults();
}

void VectorBuilder::cover(
    const LinearForm &size, ArrayRef<int64_t> steps, int64_t granule,
    function_ref<void(const LinearForm &, const LinearForm &)> body) {
  LinearForm done;
  for (int64_t step : steps) {
    LinearForm left = size - done;
    if (step == 0 || step % granule != 0) {
      when(atMost(std::max<int64_t>(step, 1), left),
           [&] { body(done, step == 0 ? left : step); });
      return;
    }
    LinearForm count = divide(left, step);
    loop(count, [&](const LinearForm &i) { body(done + i * step, step); });
    done += count * step;
  }
}

} // namespace fractile
