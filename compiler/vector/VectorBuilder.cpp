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

VectorBuilder::VectorBuilder(Operation *op, Type element)
    : AddressBuilder(op), isa(isaFor(op, element)) {}

VectorIsa isaFor(Operation *op, Type element) {
  VectorIsa isa = isaOf(op);
  // Plans count the caches in 32-bit elements.
  if (element.getIntOrFloatBitWidth() == 64)
    for (int64_t *count : {&isa.lanes, &isa.l1, &isa.l2})
      *count /= 2;
  return isa;
}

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

void VectorBuilder::storeWoven(ArrayRef<Value> parts, Value pointer,
                               const Lanes &lanes) {
  int64_t count = std::ssize(parts);
  int64_t bytes =
      getElementTypeOrSelf(parts.front()).getIntOrFloatBitWidth() / 8;
  if (lanes.width == 1) {
    for (auto [number, part] : llvm::enumerate(parts))
      storeBits(part, offsetBy(pointer, static_cast<int64_t>(number) * bytes),
                lanes);
    return;
  }
  SmallVector<Value> padded(parts);
  padded.resize(llvm::bit_ceil(parts.size()), parts.back());
  Value low = concatenate(ArrayRef(padded).take_front(padded.size() / 2));
  Value high = concatenate(ArrayRef(padded).drop_front(padded.size() / 2));
  for (int64_t first = 0; first < count * lanes.width; first += lanes.width) {
    auto picks = llvm::map_to_vector(
        llvm::seq(first, first + lanes.width),
        [&](int64_t at) { return at % count * lanes.width + at / count; });
    if (LinearForm used = min(max(lanes.count * count - first, 0), lanes.width);
        used != 0)
      storeBits(shuffle(low, high, picks), offsetBy(pointer, first * bytes),
                {lanes.width, used});
  }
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

bool isShuffledAlong(const Access &access, unsigned axis) {
  int64_t stride = access.isIota() ? 0 : access.strideAlong(axis).value_or(0);
  return stride == -1 || (stride > 1 && stride <= kMostShuffledStride);
}

Value VectorBuilder::loadStrided(Value pointer, Type scalar, int64_t stride,
                                 const Lanes &lanes) {
  int64_t width = lanes.width;
  int64_t bytes = scalar.getIntOrFloatBitWidth() / 8;
  SmallVector<int64_t> picks;
  if (stride < 0) {
    int64_t last = lanes.count.constantTerm() - 1;
    for (int64_t lane = 0; lane < width; ++lane)
      picks.push_back(lane <= last ? last - lane : lane);
    Value all = loadBits(offsetBy(pointer, -last * bytes), scalar, lanes);
    return shuffle(all, all, picks);
  }
  if (!lanes.isFull() || width < stride) {
    for (int64_t lane = 0; lane < width; ++lane)
      picks.push_back(stride * lane);
    Value all = loadBits(
        pointer, scalar,
        {static_cast<int64_t>(llvm::bit_ceil<uint64_t>(stride)) * width,
         max((lanes.count - 1) * stride + 1, 0)});
    return shuffle(all, all, picks);
  }
  // The last load starts early, to end on the last element.
  int64_t lastStart = (width - 1) * (stride - 1);
  SmallVector<Value> parts;
  for (int64_t part = 0; part < stride; ++part)
    parts.push_back(
        loadBits(offsetBy(pointer, std::min(part * width, lastStart) * bytes),
                 scalar, lanes));
  parts.resize(llvm::bit_ceil(parts.size()), parts.back());
  for (int64_t at = 0; at < stride * width; at += stride)
    picks.push_back(at < (stride - 1) * width ? at : at + stride - 1);
  size_t half = parts.size() / 2;
  return shuffle(concatenate(ArrayRef(parts).take_front(half)),
                 concatenate(ArrayRef(parts).drop_front(half)), picks);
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
    return first.asConstant()
               ? splatConstant(getI64IntegerAttr(first.constantTerm()), width)
               : spread(first);
  Value lanes = constant(getI64VectorAttr(llvm::to_vector(llvm::seq(width))));
  return arith::AddIOp::create(
      *this, spread(first), arith::MulIOp::create(*this, lanes, spread(step)));
}

Value VectorBuilder::laneAddresses(Value first, Value bytes) {
  return LLVM::GEPOp::create(*this, withWidth(first.getType(), widthOf(bytes)),
                             getI8Type(), first, bytes);
}

Value VectorBuilder::gather(Value first, Value bytes, Type scalar,
                            const Lanes &lanes) {
  Type type = withWidth(scalar, lanes.width);
  return LLVM::masked_gather::create(*this, type, laneAddresses(first, bytes),
                                     mask(lanes), constant(getZeroAttr(type)),
                                     kAlignment);
}

/// From index 0 to `picked` along a table's axis.
Value VectorBuilder::bytesTo(const Access &table, unsigned axis, Value picked) {
  int64_t width = widthOf(picked);
  auto spread = [&](const LinearForm &form) { return ramp(form, 0, width); };
  auto times = [&](Value count, const LinearForm &each) -> Value {
    return arith::MulIOp::create(*this, count, spread(each));
  };
  AxisLayout layout = table.layoutAlong(axis);
  if (!layout.isBlocked())
    return times(picked, strideAlong(table, axis));
  unsigned rootAxis = table.rootAxisOf(axis).value();
  const auto &[offset, walk] = table.coordinates[rootAxis];
  Value index =
      arith::AddIOp::create(*this, times(picked, walk.step), spread(offset));
  LinearForm inner = layout.inner * table.elementBytes();
  Value blocks =
      times(arith::DivUIOp::create(*this, index, spread(layout.block)),
            strideOf(table.root, rootAxis) - inner * layout.block);
  return arith::SubIOp::create(
      *this, arith::AddIOp::create(*this, blocks, times(index, inner)),
      spread(byteOffset(table.root, rootAxis, offset)));
}

/// The scalar in all of a vector's lanes, if it was made so; else null.
static Value sameInAllLanes(VectorBuilder &builder, Value vector,
                            DenseMap<Value, bool> &known) {
  auto isUniform = [&](auto &self, Value value) -> bool {
    Operation *op = value.getDefiningOp();
    if (SplatElementsAttr all; widthOf(value) == 1 ||
                               isa_and_present<vector::BroadcastOp>(op) ||
                               matchPattern(value, m_Constant(&all)))
      return true;
    if (auto found = known.find(value); found != known.end())
      return found->second;
    bool is = op != nullptr && op->hasTrait<OpTrait::Elementwise>() &&
              llvm::all_of(op->getOperands(),
                           [&](Value operand) { return self(self, operand); });
    return known[value] = is;
  };
  if (!isUniform(isUniform, vector))
    return {};
  return widthOf(vector) == 1 ? vector
                              : vector::ExtractOp::create(builder, vector, 0);
}

Value VectorBuilder::pickAlong(const Access &table, ArrayRef<LinearForm> index,
                               unsigned axis, const Lanes &lanes,
                               ArrayRef<Value> picks) {
  Forms origin(index);
  origin.resize(table.rank());
  Value first = address(table, origin);
  Type stored = storageType(table.elementType());
  // Indices that all lanes share, as those of whole rows are, only move the
  // address.
  Value bytes;
  DenseMap<Value, bool> known;
  for (auto [own, picked] : llvm::enumerate(picks))
    if (Value same = sameInAllLanes(*this, picked, known))
      first = laneAddresses(first, bytesTo(table, index.size() + own, same));
    else if (Value more = bytesTo(table, index.size() + own, picked); bytes)
      bytes = arith::AddIOp::create(*this, bytes, more);
    else
      bytes = more;
  if (!bytes)
    return readFrom(first, table, axis, lanes);
  if (table.repeatAlong(axis) == 1)
    bytes = arith::AddIOp::create(*this, bytes,
                                  ramp(0,
                                       table.runAlong(axis) > 1
                                           ? table.elementBytes()
                                           : strideAlong(table, axis),
                                       lanes.width));
  return gather(first, bytes, stored, lanes);
}

Value VectorBuilder::readAlong(const Access &access, ArrayRef<LinearForm> index,
                               unsigned axis, const Lanes &lanes,
                               ArrayRef<Value> picks) {
  if (!picks.empty())
    return pickAlong(access, index, axis, lanes, picks);
  if (access.isIota()) {
    const Access::Coordinate &only = access.coordinates.front();
    return ramp(only.at(index), access.rootAxisOf(axis) ? only.walk.step : 0,
                lanes.width);
  }
  if (lanes.width > 1 && access.wordsAlong(axis) > 1)
    return readFromWords(access, index, lanes);
  return readFrom(address(access, index), access, axis, lanes);
}

Value VectorBuilder::readFromWords(const Access &access,
                                   ArrayRef<LinearForm> index,
                                   const Lanes &lanes) {
  int64_t group = 4 / access.elementBytes();
  Access words = access;
  Access::Coordinate &shared = words.coordinates[*access.findWordAxis()];
  LinearForm place = shared.at(index);
  shared = {divide(place, group) * group, {}};
  Value shift = createOrFold<arith::IndexCastOp>(
      getI32Type(), value((place - shared.offset) * (32 / group)));
  return arith::TruncIOp::create(
      *this, withWidth(storageType(access.elementType()), lanes.width),
      createOrFold<arith::ShRUIOp>(
          loadBits(address(words, index), getI32Type(), lanes),
          splat(shift, lanes.width)));
}

Value VectorBuilder::readFrom(Value first, const Access &access, unsigned axis,
                              const Lanes &lanes) {
  Type stored = storageType(access.elementType());
  if (lanes.width == 1 || access.repeatAlong(axis) > 1)
    return splat(loadBits(first, stored, Lanes::full(1)), lanes.width);
  if (!isStridedAlong(access, axis))
    return loadBits(first, stored, lanes);
  if (std::optional<int64_t> stride = access.strideAlong(axis);
      isShuffledAlong(access, axis) &&
      (stride > 0 || lanes.count.asConstant() > 0))
    return loadStrided(first, stored, *stride, lanes);
  return gather(first, ramp(0, strideAlong(access, axis), lanes.width), stored,
                lanes);
}

void VectorBuilder::writeAlong(Value bits, const Access &access,
                               ArrayRef<LinearForm> index, unsigned axis,
                               const Lanes &lanes) {
  if (lanes.width == 1 || access.runAlong(axis) > 1)
    storeBits(bits, address(access, index), lanes);
  else
    LLVM::masked_scatter::create(
        *this, bits,
        laneAddresses(address(access, index),
                      ramp(0, strideAlong(access, axis), lanes.width)),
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
