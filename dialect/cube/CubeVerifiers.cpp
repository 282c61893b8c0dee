//===- CubeVerifiers.cpp - What no chip can do ----------------------------===//
//
// What only some chips can do is for the pass `cube-verify-chip`.
//
//===----------------------------------------------------------------------===//

#include "dialect/cube/Cube.h"

#include "runtime/cube/isa/Instructions.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace fractile::cube;

static LogicalResult verifyAligned(Operation *op, ValueRange origin,
                                   std::array<int64_t, 2> fractal) {
  for (auto [index, unit] : llvm::zip(origin, fractal))
    if (getConstantIntValue(index).value_or(0) % unit != 0)
      return op->emitOpError("must start at a whole ")
             << fractal[0] << " x " << fractal[1] << " fractal";
  return success();
}

static InFlightDiagnostic noPath(Operation *op, Value source, Value dest) {
  return op->emitOpError("has no path from ")
         << stringifySpace(spaceOf(source)) << " to "
         << stringifySpace(spaceOf(dest));
}

LogicalResult PhaseOp::verify() {
  if (getBody()->getNumArguments() != 1 ||
      !getBody()->getArgument(0).getType().isIndex())
    return emitOpError("needs a body that takes the core's number");
  if (isInPhase(*this))
    return emitOpError("cannot be in another phase");
  return success();
}

LogicalResult OnOp::verify() {
  if (getBody()->getNumArguments() != 1 || !getHalf().getType().isIndex())
    return emitOpError("needs a body that takes the core's number");
  auto phase = (*this)->getParentOfType<PhaseOp>();
  if (getUnit() == Unit::Block || (*this)->getParentOfType<OnOp>() ||
      (phase && phase.getUnit() != Unit::Block))
    return emitOpError(
        "picks the cube or the vector cores of a phase on blocks");
  return success();
}

static LogicalResult verifyCrossFlag(Operation *op) {
  if (!op->getParentOfType<OnOp>())
    return op->emitOpError("must be in a cube.on");
  return success();
}

LogicalResult SetCrossFlagOp::verify() { return verifyCrossFlag(*this); }

LogicalResult WaitCrossFlagOp::verify() { return verifyCrossFlag(*this); }

LogicalResult EnlistOp::verify() {
  if (getIndices().size() > fractile::runtime::cube::kMostIndices)
    return emitOpError("has too many indices");
  return success();
}

LogicalResult FetchOp::verify() {
  if (getAnswers().size() > 1 + fractile::runtime::cube::kMostIndices)
    return emitOpError("has too many indices");
  return success();
}

/// A core reads and writes only what is in GM or on the chip.
static LogicalResult verifyOnCore(Operation *op) {
  namespace tile = fractile::tile;
  if (isa<tile::ComputedOpInterface, tile::MoveOp, tile::ReshapeOp,
          tile::UnfoldOp, tile::AllocOp>(op))
    return tile::refuseInKernel(op);
  for (Value operand : op->getOperands()) {
    if (!hasEffect<MemoryEffects::Read>(op, operand) &&
        !hasEffect<MemoryEffects::Write>(op, operand))
      continue;
    if (tile::goesThroughUnfold(operand))
      return emitError(op->getLoc(), "an unfold is not in GM; use cube.unfold");
    if (tile::rootOf(operand).getDefiningOp<tile::IotaOp>() &&
        !isa<tile::LoadOp>(op))
      return emitError(op->getLoc(), "an iota is not in GM; use cube.iota");
  }
  return success();
}

LogicalResult PhaseOp::verifyInKernel() {
  WalkResult result = getBody()->walk<WalkOrder::PreOrder>(
      [](Operation *op) { return WalkResult(verifyOnCore(op)); });
  return failure(result.wasInterrupted());
}

LogicalResult AllocOp::verify() {
  constexpr uint64_t beyondAnyBuffer = uint64_t{1} << 40;
  uint64_t address = getAddress().value_or(0);
  uint64_t pitch = getPitch().value_or(0);
  if ((address | pitch) % getType().getAlignment() != 0 ||
      std::max(address, pitch) > beyondAnyBuffer)
    return emitOpError("needs an address in the buffer that is a multiple of ")
           << getType().getAlignment();
  return success();
}

LogicalResult SlotOp::verify() {
  if (!getBuffer().getDefiningOp<AllocOp>())
    return emitOpError("needs the result of a cube.alloc");
  return success();
}

LogicalResult WindowOp::verify() {
  constexpr int64_t longest = 1 << 24;
  Space space = spaceOf(getBuffer());
  if (getBuffer().getDefiningOp<WindowOp>() ||
      (space != Space::UB && space != Space::L1))
    return emitOpError("needs a whole buffer in l1 or ub");
  auto isFor = [&](auto predicate) {
    return space == Space::UB && llvm::all_of((*this)->getUsers(), predicate);
  };
  if (getHalf() && !isFor(llvm::IsaPred<FixpipeOp>))
    return emitOpError("names a vector core only for a fixpipe to ub");
  if (!getSteps())
    return verifyAligned(
        *this, {getRow(), getColumn()},
        {1, fractalOf(Space::UB, elementTypeOf(getBuffer()))[1]});
  if (!isFor(llvm::IsaPred<ApplyOp, ReduceOp, IotaOp>) ||
      llvm::any_of(*getSteps(), [](int64_t step) {
        return step < -longest || step > longest;
      }))
    return emitOpError(
        "has steps only for apply, reduce and iota, and within ub");
  return success();
}

LogicalResult CopyOp::verify() {
  Space from = spaceOf(getSource());
  Type element = elementTypeOf(getSource());
  Type result = elementTypeOf(getDest());
  std::optional<Pipe> pipe = pipeOf(*this);
  if (!pipe)
    return noPath(*this, getSource(), getDest());
  if (getWindow().size() != (from == Space::GM ? 0 : 4))
    return emitOpError(
        "needs a window of four indices on a buffer, and none on GM");
  bool converts = pipe == Pipe::V || infoOf(spaceOf(getDest())).isTable();
  if (converts ? isa<FloatType>(element) != isa<FloatType>(result)
               : element != result)
    return emitOpError("cannot convert ") << element << " to " << result;
  if (getAdd() && (from != Space::UB || spaceOf(getDest()) != Space::GM ||
                   !(element.isF32() || element.isSignlessInteger(32))))
    return emitOpError("adds only f32 or i32, from ub to GM");
  if (getTranspose() && from != Space::L1)
    return emitOpError("transposes only from l1");
  std::array fractal =
      fractalOf(from == Space::L1 ? spaceOf(getDest()) : from, element);
  if (getTranspose())
    std::swap(fractal[0], fractal[1]);
  return verifyAligned(*this, getWindow(), fractal);
}

LogicalResult UnfoldOp::verify() {
  if (spaceOf(getSource()) != Space::L1 || spaceOf(getDest()) != Space::L0A)
    return noPath(*this, getSource(), getDest());
  if (getWindow().size() != 4)
    return emitOpError("needs a window of four indices");
  Type element = elementTypeOf(getSource());
  if (element != elementTypeOf(getDest()))
    return emitOpError("cannot convert ")
           << element << " to " << elementTypeOf(getDest());
  return success();
}

LogicalResult FixpipeOp::verify() {
  Space to = spaceOf(getDest());
  Type result = elementTypeOf(getDest());
  if (spaceOf(getSource()) != Space::L0C ||
      !llvm::is_contained({Space::GM, Space::L1, Space::UB}, to))
    return noPath(*this, getSource(), getDest());
  if (getWindow().size() != 4)
    return emitOpError("needs a window of four indices");
  Type sums = elementTypeOf(getSource());
  bool isExact = sums == result && !getScale() && !getFactor();
  if (!isa<FloatType>(result) &&
      (sums.isF32() || !(isExact || result.isSignlessInteger(8))))
    return emitOpError("gives floats, or from i32 also i8 and unscaled i32");
  if (getAdd() && (to != Space::GM || result != sums))
    return emitOpError("adds only to the sums' own type in GM");
  for (Value row : {Value(getScale()), Value(getOffset())})
    if (row && spaceOf(row) != Space::FB)
      return emitOpError("takes its scales from fb");
  if (getOffset() && !result.isInteger(8))
    return emitOpError("has an offset only for i8");
  return verifyAligned(*this, getWindow(), fractalOf(Space::L0C, result));
}

LogicalResult MmadOp::verify() {
  if (spaceOf(getLhs()) != Space::L0A || spaceOf(getRhs()) != Space::L0B ||
      spaceOf(getAcc()) != Space::L0C)
    return emitOpError("multiplies l0a by l0b into l0c");
  Type lhs = elementTypeOf(getLhs());
  Type rhs = elementTypeOf(getRhs());
  Type sums = elementTypeOf(getAcc());
  if (sums.isF32() ? lhs != rhs || lhs.isInteger()
                   : !lhs.isInteger() || !rhs.isInteger())
    return emitOpError(
        "needs operands of one type for f32 sums, or of 8 bits for i32");
  if (getBias() &&
      (spaceOf(getBias()) != Space::BT || elementTypeOf(getBias()) != sums))
    return emitOpError("takes its bias from bt, in the sums' type");
  return verifyAligned(*this, {getRow(), getColumn()},
                       fractalOf(Space::L0C, elementTypeOf(getAcc())));
}

LogicalResult FillOp::verify() {
  if (!llvm::is_contained({Space::UB, Space::L0C}, spaceOf(getDest())) ||
      !isa<IntegerAttr, FloatAttr>(getValue()) ||
      getValue().getType() !=
          fractile::tile::getSignless(elementTypeOf(getDest())))
    return emitOpError("fills ub or l0c with a value of its element type");
  return success();
}

static Type scalarOf(Value buffer) {
  auto type = dyn_cast<BufferType>(buffer.getType());
  return type ? fractile::tile::getSignless(type.getElementType())
              : buffer.getType();
}

static LogicalResult verifyInUb(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (auto buffer = dyn_cast<BufferType>(type);
        buffer && buffer.getSpace() != Space::UB)
      return op->emitOpError("works within ub");
  return success();
}

LogicalResult IotaOp::verify() {
  if (!elementTypeOf(getDest()).isSignlessInteger(64))
    return emitOpError("gives i64");
  return verifyInUb(*this);
}

LogicalResult ApplyOp::verify() {
  if (failed(verifyInUb(*this)))
    return failure();
  for (Value input : getInputs())
    if (!isa<BufferType>(input.getType()) &&
        !(matchPattern(input, m_Constant()) &&
          fractile::tile::findDType(input.getType())))
      return emitOpError("takes buffers and constants");
  return fractile::tile::verifyFunction(
      *this, getFunction(), llvm::map_to_vector(getInputs(), scalarOf),
      scalarOf(getDest()));
}

LogicalResult ReduceOp::verify() {
  using fractile::tile::Function;
  if (!llvm::is_contained(
          {Function::Add, Function::Mul, Function::Min, Function::Max},
          getFunction()) ||
      scalarOf(getSource()) != scalarOf(getAcc()))
    return emitOpError("takes add, mul, min or max, within one type");
  return verifyInUb(*this);
}

template <typename FlagOp>
static LogicalResult verifyFlag(FlagOp flag) {
  if (flag.getFrom() == flag.getTo())
    return flag.emitOpError("joins two pipes; within one, use cube.barrier");
  return success();
}

LogicalResult SetFlagOp::verify() { return verifyFlag(*this); }

LogicalResult WaitFlagOp::verify() { return verifyFlag(*this); }
