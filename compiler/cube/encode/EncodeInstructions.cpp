//===- EncodeInstructions.cpp - Turns cube ops into instructions ----------===//
//
// Needs verified phases. Guarantees that `cube.issue` is the only cube op left,
// with the words of runtime/cube/isa/Instructions.h. A phase and a `cube.on`
// become loops over their cores.
//
//   cube.barrier m   ->   cube.issue %opcode, %pipe, %member
//
//===----------------------------------------------------------------------===//

#include "compiler/builders/AddressBuilder.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"
#include "runtime/cube/isa/Instructions.h"

#include "mlir/IR/Matchers.h"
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

  void encode(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
    auto on = op->getParentOfType<cube::OnOp>();
    member = on && on.getUnit() == cube::Unit::Vector && !chipOf(op).isOneCore
                 ? LinearForm::ofAtom(on.getHalf()) + 1
                 : 0;
    TypeSwitch<Operation *>(op)
        .Case<cube::CopyOp, cube::UnfoldOp, cube::FixpipeOp, cube::MmadOp,
              cube::FillOp, cube::IotaOp, cube::ApplyOp, cube::ReduceOp,
              cube::SetFlagOp, cube::WaitFlagOp, cube::BarrierOp,
              cube::SetCrossFlagOp, cube::WaitCrossFlagOp, cube::TurnOp,
              cube::MostOp, cube::WeighOp, cube::EnlistOp, cube::ShareOp,
              cube::FetchOp, cube::ClaimOp, cube::OverlapOp>([&](auto each) {
          op->replaceAllUsesWith(issue(describe(each),
                                       cube::pipeOf(op).value_or(cube::Pipe::S),
                                       op->getResultTypes()));
          op->erase();
        })
        .Case([&](cube::OnOp) { loopOverCores(op); })
        .Case([&](cube::PhaseOp phase) {
          add(static_cast<int64_t>(phase.getUnit()));
          words.push_back(phase.getCores());
          issue(kOpcodeOf<chip::BeginPhase>);
          LoopOp cores = loopOverCores(op);
          setInsertionPoint(cores.getBody()->getTerminator());
          issue(kOpcodeOf<chip::EndCore>);
          setInsertionPointAfter(cores);
          issue(kOpcodeOf<chip::EndPhase>);
        });
  }

private:
  LoopOp loopOverCores(Operation *op) {
    auto cores = LoopOp::create(*this, op->getOperand(0));
    cores.getRegion().takeBody(op->getRegion(0));
    setInsertionPointToEnd(cores.getBody());
    YieldOp::create(*this);
    op->erase();
    return cores;
  }

  void add(const LinearForm &word) { words.push_back(value(word)); }

  cube::IssueOp issue(Opcode opcode, cube::Pipe pipe = cube::Pipe::S,
                      TypeRange answers = {}) {
    words.insert(
        words.begin(),
        {value(opcode), value(static_cast<int64_t>(pipe)), value(member)});
    return cube::IssueOp::create(*this, answers, std::exchange(words, {}));
  }

  void addBits(Attribute number) {
    auto real = dyn_cast<FloatAttr>(number);
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(number).getValue();
    add(static_cast<int64_t>(bits.getZExtValue()));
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

  /// As a `Rows`; zeros for none.
  void addRows(Value matrix) {
    size_t end = words.size() + sizeof(chip::Rows) / sizeof(int64_t);
    if (Attribute number; matrix && matchPattern(matrix, m_Constant(&number))) {
      add(static_cast<int64_t>(cube::Space::GM));
      add(static_cast<int64_t>(toDType(matrix.getType())));
      addBits(number);
      add(1);
    } else if (matrix) {
      addKind(matrix);
      addPlace(matrix);
      int64_t columns = cast<cube::BufferType>(matrix.getType()).getColumns();
      auto [row, column] = cornerOf(matrix);
      add(row * columns + column);
      auto window = matrix.getDefiningOp<cube::WindowOp>();
      bool hasSteps = window && window.getSteps();
      add(hasSteps ? window.getStepsAttr()[0] : columns);
      add(hasSteps ? window.getStepsAttr()[1] : 1);
    }
    words.resize(end, value(0));
  }

  static std::array<LinearForm, 2> cornerOf(Value matrix) {
    auto window = matrix.getDefiningOp<cube::WindowOp>();
    if (!window)
      return {};
    return {LinearForm::of(window.getRow()),
            LinearForm::of(window.getColumn())};
  }

  void addKind(Value matrix) {
    add(static_cast<int64_t>(cube::spaceOf(matrix)));
    add(static_cast<int64_t>(toDType(cube::elementTypeOf(matrix))));
  }

  void addPlace(Value matrix) {
    auto type = cast<cube::BufferType>(matrix.getType());
    auto alloc = cube::placeOf(matrix).getDefiningOp<cube::AllocOp>();
    if (auto window = matrix.getDefiningOp<cube::WindowOp>())
      matrix = window.getBuffer();
    auto slot = matrix.getDefiningOp<cube::SlotOp>();
    add((slot ? LinearForm::of(slot.getIndex()) * alloc.getSlotBytes() : 0) +
        static_cast<int64_t>(alloc.getAddress().value_or(0)));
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
      addRun(cornerOf(matrix)[axis] +
                 (origin.empty() ? 0 : LinearForm::of(origin[axis])),
             1, layouts[axis].stride * type.getElementBytes(), layouts[axis],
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
                      bool transposes, bool adds, cube::FixpipeOp fixpipe) {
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
    add(adds ? 1 : 0);
    add(fixpipe && fixpipe.getRelu() ? 1 : 0);
    APFloat one(1.0F);
    add((fixpipe ? fixpipe.getFactor().value_or(one) : one)
            .bitcastToAPInt()
            .getSExtValue());
    addRows(fixpipe ? fixpipe.getScale() : nullptr);
    addRows(fixpipe ? fixpipe.getOffset() : nullptr);
    auto part = dest.getDefiningOp<cube::WindowOp>();
    add(part && part.getHalf() ? part.getHalfAttr().getInt() + 1 : 0);
    return kOpcodeOf<chip::Copy>;
  }

  Opcode describe(cube::CopyOp copy) {
    return describeCopy(copy.getSource(), copy.getDest(), copy.getWindow(),
                        copy.getTranspose(), copy.getAdd(),
                        /*fixpipe=*/nullptr);
  }

  Opcode describe(cube::FixpipeOp fixpipe) {
    return describeCopy(fixpipe.getSource(), fixpipe.getDest(),
                        fixpipe.getWindow(),
                        /*transposes=*/false, fixpipe.getAdd(), fixpipe);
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
    add(reduce.getSets() ? 1 : 0);
    return kOpcodeOf<chip::Reduce>;
  }

  Opcode describe(cube::FillOp fill) {
    addWindow(fill.getDest());
    words.append({fill.getRows(), fill.getColumns()});
    addBits(fill.getValue());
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

  Opcode describe(cube::SetCrossFlagOp flag) {
    return pack<chip::SetCrossFlag>(flag);
  }
  Opcode describe(cube::WaitCrossFlagOp flag) {
    return pack<chip::WaitCrossFlag>(flag);
  }
  Opcode describe(cube::TurnOp turn) { return pack<chip::Turn>(turn); }
  Opcode describe(cube::MostOp most) { return pack<chip::Most>(most); }
  Opcode describe(cube::WeighOp weigh) { return pack<chip::Weigh>(weigh); }
  Opcode describe(cube::ShareOp share) { return pack<chip::Share>(share); }
  Opcode describe(cube::FetchOp fetch) { return pack<chip::Fetch>(fetch); }
  Opcode describe(cube::ClaimOp claim) { return pack<chip::Claim>(claim); }
  Opcode describe(cube::OverlapOp overlap) {
    return pack<chip::Overlap>(overlap);
  }

  /// For an instruction whose words are the op's id, if it has one, and its
  /// operands.
  template <typename Kind, typename Op>
  Opcode pack(Op op) {
    if constexpr (requires { op.getId(); })
      add(static_cast<int64_t>(op.getId()));
    llvm::append_range(words, op->getOperands());
    return kOpcodeOf<Kind>;
  }

  Opcode describe(cube::EnlistOp enlist) {
    words.push_back(enlist.getSteps());
    llvm::append_range(words, enlist.getIndices());
    words.resize(1 + chip::kMostIndices, value(0));
    return kOpcodeOf<chip::Enlist>;
  }

  const DenseSet<Value> &written;
  /// The core of its block that runs the instruction.
  LinearForm member;
  /// The payload of the instruction being encoded.
  SmallVector<Value, 64> words;
};

} // namespace

namespace {
struct EncodeInstructions : impl::EncodeInstructionsBase<EncodeInstructions> {
  void runOnOperation() override {
    DenseSet<Value> written = rootsWrittenBy(getOperation());
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      Encoder encoder(&kernel.front().front(), written);
      for (Operation *op : collect<Operation *>(kernel))
        encoder.encode(op);
      SmallVector<Operation *> rest = collect<Operation *>(kernel);
      for (Operation *op : llvm::reverse(rest))
        if (isa<cube::WindowOp, cube::SlotOp, cube::AllocOp>(op))
          op->erase();
    }
  }
};
} // namespace

} // namespace fractile
