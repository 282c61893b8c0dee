//===- EncodeInstructions.cpp - Turns cube ops into instructions ----------===//
//
// Needs verified phases. Guarantees that `cube.issue` is the only cube op left,
// with the words of runtime/cube/isa/Instructions.h. A phase becomes a loop
// over its cores.
//
//   cube.barrier m   ->   cube.issue %opcode, %pipe
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/AddressBuilder.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "runtime/cube/isa/Instructions.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ENCODEINSTRUCTIONS
#include "compiler/cube/Passes.h.inc"

namespace chip = runtime::cube;
using chip::kOpcodeOf;
using chip::Opcode;

constexpr ptrdiff_t kRunWords = sizeof(runtime::cube::Run) / sizeof(int64_t);

namespace {

class Encoder : AddressBuilder {
public:
  Encoder(Operation *first, const DenseSet<Value> &written)
      : AddressBuilder(first), written(written) {}

  void encode(cube::PhaseOp phase) {
    for (Operation *op : collect<Operation *>(phase))
      if (std::optional<cube::Pipe> pipe = cube::pipeOf(op)) {
        setInsertionPoint(op);
        setLoc(op->getLoc());
        TypeSwitch<Operation *>(op)
            .Case<cube::CopyOp, cube::UnfoldOp, cube::FixpipeOp, cube::MmadOp,
                  cube::FillOp, cube::IotaOp, cube::ApplyOp, cube::ReduceOp,
                  cube::SetFlagOp, cube::WaitFlagOp, cube::BarrierOp>(
                [&](auto each) { issue(describe(each), *pipe); });
        op->erase();
      }
    for (cube::SlotOp slot : collect<cube::SlotOp>(phase))
      slot.erase();
    for (cube::AllocOp alloc : collect<cube::AllocOp>(phase))
      alloc.erase();

    setInsertionPoint(phase);
    setLoc(phase.getLoc());
    add(static_cast<int64_t>(phase.getUnit()));
    issue(kOpcodeOf<chip::BeginPhase>);
    auto cores = LoopOp::create(*this, phase.getCores());
    issue(kOpcodeOf<chip::EndPhase>);
    cores.getRegion().takeBody(phase.getRegion());
    setInsertionPointToEnd(cores.getBody());
    issue(kOpcodeOf<chip::EndCore>);
    YieldOp::create(*this);
    phase.erase();
  }

private:
  void add(const LinearForm &word) { words.push_back(value(word)); }

  void issue(Opcode opcode, cube::Pipe pipe = cube::Pipe::S) {
    words.insert(words.begin(),
                 {value(opcode), value(static_cast<int64_t>(pipe))});
    cube::IssueOp::create(*this, std::exchange(words, {}));
  }

  void addRun(const LinearForm &first, int64_t step, const LinearForm &stride,
              const AxisLayout &layout, int64_t elementBytes) {
    for (const LinearForm &word :
         {first, LinearForm(step), stride, LinearForm(layout.block),
          LinearForm(layout.inner * elementBytes)})
      add(word);
  }

  void addGmWindow(const Access &access) {
    Value root = rootOf(access.root);
    LinearForm fixed = originOf(access.root);
    for (auto [rootAxis, coordinate] : llvm::enumerate(access.coordinates))
      if (!coordinate.walk.moves())
        fixed += byteOffset(access.root, rootAxis, coordinate.offset);
    words.push_back(baseOf(access.root));
    add(fixed);
    add(written.contains(root) ? 1 : 0);
    add(root.getDefiningOp<AllocOp>() ? 1 : 0);
    for (unsigned axis : {0, 1}) {
      std::optional<unsigned> rootAxis = access.rootAxisOf(axis);
      Access::Coordinate at =
          rootAxis ? access.coordinates[*rootAxis] : Access::Coordinate{};
      addRun(at.offset, at.walk.step,
             rootAxis ? strideOf(access.root, *rootAxis) : 0,
             access.layoutAlong(axis), access.elementBytes());
    }
  }

  /// An axis of two digits has the run of a blocked one.
  void addUnfoldedWindow(const Access &access) {
    IndexMap map(*this, access);
    addGmWindow(map.plainPart());
    SmallVector<Value> runs(words.end() - 2 * kRunWords, words.end());
    words.pop_back_n(runs.size());
    for (auto [number, axis] : llvm::enumerate(map.axes)) {
      if (axis.digits.size() < 2) {
        llvm::append_range(words,
                           ArrayRef(runs).slice(number * kRunWords, kRunWords));
        continue;
      }
      auto stride = [&](const Digit &digit) {
        return strideAlong(map.seenBy(digit), 0);
      };
      for (const LinearForm &word :
           {axis.start, LinearForm(axis.step), stride(axis.digits[0]),
            max(axis.digits[1].count, 1), stride(axis.digits[1])})
        add(word);
    }
  }

  /// A whole buffer, as a `Rows`; zeros for none.
  void addRows(Value matrix) {
    if (!matrix) {
      words.append(sizeof(runtime::cube::Rows) / sizeof(int64_t), value(0));
      return;
    }
    addKind(matrix);
    addPlace(matrix);
  }

  void addKind(Value matrix) {
    add(static_cast<int64_t>(cube::spaceOf(matrix)));
    add(static_cast<int64_t>(toDType(cube::elementTypeOf(matrix))));
  }

  void addPlace(Value matrix) {
    auto type = cast<cube::BufferType>(matrix.getType());
    LinearForm offset;
    if (auto slot = matrix.getDefiningOp<cube::SlotOp>()) {
      offset = LinearForm::of(slot.getIndex()) * type.getBytes();
      matrix = slot.getBuffer();
    }
    add(offset +
        static_cast<int64_t>(
            matrix.getDefiningOp<cube::AllocOp>().getAddress().value_or(0)));
    add(type.getRows());
    add(type.getColumns());
  }

  /// `origin` is where a window on the chip starts.
  void addWindow(Value matrix, ValueRange origin = {}) {
    addKind(matrix);
    auto type = dyn_cast<cube::BufferType>(matrix.getType());
    if (!type) {
      Access access = Access::of(matrix);
      if (access.isUnfolded())
        addUnfoldedWindow(access);
      else
        addGmWindow(access);
      return;
    }
    add(0);
    addPlace(matrix);
    std::array layouts = type.getLayout();
    for (unsigned axis : {0, 1})
      addRun(origin.empty() ? 0 : LinearForm::of(origin[axis]), 1,
             layouts[axis].stride * type.getElementBytes(), layouts[axis],
             type.getElementBytes());
  }

  Opcode describe(cube::UnfoldOp unfold) {
    ValueRange window = unfold.getWindow();
    addWindow(unfold.getSource(), {value(0), window[1]});
    addWindow(unfold.getDest());
    words.append({window[0], window[2], window[3], unfold.getHeight(),
                  unfold.getWidth(), unfold.getTop(), unfold.getLeft(),
                  unfold.getAcross()});
    for (int64_t step : unfold.getSteps())
      add(step);
    add(unfold.getTranspose() ? 1 : 0);
    return kOpcodeOf<chip::Unfold>;
  }

  Opcode describeCopy(Value source, Value dest, ValueRange window,
                      bool transposes, cube::FixpipeOp fixpipe) {
    Forms sizes = window.empty() ? sizesOf(source)
                                 : Forms{LinearForm::of(window[2]),
                                         LinearForm::of(window[3])};
    addWindow(source, window);
    if (transposes) {
      // Swapping the source's axes leaves a plain copy.
      Value *runs = words.end() - 2 * kRunWords;
      std::swap_ranges(runs, runs + kRunWords, runs + kRunWords);
      std::swap(runs[-2], runs[-1]);
      std::swap(sizes[0], sizes[1]);
    }
    addWindow(dest);
    add(sizes[0]);
    add(sizes[1]);
    add(fixpipe && fixpipe.getAdd() ? 1 : 0);
    add(fixpipe && fixpipe.getRelu() ? 1 : 0);
    APFloat one(1.0F);
    add((fixpipe ? fixpipe.getFactor().value_or(one) : one)
            .bitcastToAPInt()
            .getSExtValue());
    addRows(fixpipe ? fixpipe.getScale() : nullptr);
    addRows(fixpipe ? fixpipe.getOffset() : nullptr);
    return kOpcodeOf<chip::Copy>;
  }

  Opcode describe(cube::CopyOp copy) {
    return describeCopy(copy.getSource(), copy.getDest(), copy.getWindow(),
                        copy.getTranspose(), /*fixpipe=*/nullptr);
  }

  Opcode describe(cube::FixpipeOp fixpipe) {
    return describeCopy(fixpipe.getSource(), fixpipe.getDest(),
                        fixpipe.getWindow(),
                        /*transposes=*/false, fixpipe);
  }

  Opcode describe(cube::MmadOp mmad) {
    addWindow(mmad.getLhs());
    addWindow(mmad.getRhs());
    addWindow(mmad.getAcc(), {mmad.getRow(), mmad.getColumn()});
    words.append(
        {mmad.getM(), mmad.getK(), mmad.getN(),
         arith::ExtUIOp::create(*this, getI64Type(), mmad.getAccumulate())});
    addRows(mmad.getBias());
    return kOpcodeOf<chip::Mmad>;
  }

  Opcode describe(cube::IotaOp iota) {
    addRows(iota.getDest());
    words.append({iota.getRows(), iota.getColumns(), iota.getFirst()});
    for (int64_t step : iota.getSteps())
      add(step);
    return kOpcodeOf<chip::Iota>;
  }

  template <typename Op>
  void addFunction(Op op) {
    words.append({op.getRows(), op.getColumns()});
    add(static_cast<int64_t>(op.getFunction()));
    add(op.getIsUnsigned() ? 1 : 0);
  }

  Opcode describe(cube::ApplyOp apply) {
    addRows(apply.getDest());
    for (size_t i = 0; i < runtime::cube::kMostInputs; ++i)
      addRows(i < apply.getInputs().size() ? apply.getInputs()[i] : nullptr);
    addFunction(apply);
    return kOpcodeOf<chip::Apply>;
  }

  Opcode describe(cube::ReduceOp reduce) {
    addRows(reduce.getAcc());
    addRows(reduce.getSource());
    addFunction(reduce);
    add(static_cast<int64_t>(reduce.getAxis()));
    return kOpcodeOf<chip::Reduce>;
  }

  Opcode describe(cube::FillOp fill) {
    addWindow(fill.getDest());
    words.append({fill.getRows(), fill.getColumns()});
    auto real = dyn_cast<FloatAttr>(fill.getValue());
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(fill.getValue()).getValue();
    add(static_cast<int64_t>(bits.getZExtValue()));
    return kOpcodeOf<chip::Fill>;
  }

  template <typename FlagOp>
  Opcode describe(FlagOp flag) {
    add(static_cast<int64_t>(flag.getFrom()));
    add(static_cast<int64_t>(flag.getTo()));
    add((flag.getSlot() ? LinearForm::of(flag.getSlot()) : 0) +
        static_cast<int64_t>(flag.getId()));
    return std::is_same_v<FlagOp, cube::SetFlagOp> ? kOpcodeOf<chip::SetFlag>
                                                   : kOpcodeOf<chip::WaitFlag>;
  }

  static Opcode describe(cube::BarrierOp) { return kOpcodeOf<chip::Barrier>; }

  const DenseSet<Value> &written;
  /// The payload of the instruction being encoded.
  SmallVector<Value, 64> words;
};

} // namespace

namespace {
struct EncodeInstructions : impl::EncodeInstructionsBase<EncodeInstructions> {
  void runOnOperation() override {
    DenseSet<Value> written = rootsWrittenBy(getOperation());
    for (cube::PhaseOp phase : collect<cube::PhaseOp>(getOperation()))
      Encoder(phase, written).encode(phase);
  }
};
} // namespace

} // namespace fractile
