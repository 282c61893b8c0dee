//===- LowerToAbi.cpp - Connects the kernel to the runtime ----------------===//
//
// Needs a kernel that uses tiles only through `tile.address` and `tile.stride`.
// Guarantees that no tile is left: the kernel becomes a `runtime::Entry`, a
// local buffer is stack or else workspace from its definition to its last use,
// and a failed check or allocation reports its source line and returns.
//
//   %t = tile.alloc : <?xf32>    ->   %p = llvm.call %acquire(%context, %bytes)
//                                     tile.bail <status if %p is null>
//                                     ...
//                                     llvm.call %release(%context, %p)
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/emit/Buffers.h"
#include "compiler/emit/Passes.h"
#include "compiler/emit/RuntimeCalls.h"
#include "dialect/cpu/Cpu.h"
#include "dialect/cube/Cube.h"
#include "runtime/abi/Abi.h"
#include "runtime/cube/isa/Instructions.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERTOABI
#include "compiler/emit/Passes.h.inc"

using runtime::Status;
using runtime::Table;

static_assert(kMaxRank == runtime::kMaxRank);

/// Small buffers go on the stack, which may be a small one of the caller's.
constexpr int64_t kMostStackBuffer = 20 << 10;
constexpr int64_t kMostStack = 64 << 10;

/// Replaces the `tile.address` and `tile.stride` ops of a buffer.
static LogicalResult bind(Value buffer, Value pointer,
                          function_ref<Value(int64_t axis)> strideOf) {
  for (Operation *user : llvm::make_early_inc_range(buffer.getUsers())) {
    if (!isa<AddressOp, StrideOp>(user))
      return user->emitOpError("must be lowered before lower-to-abi");
    auto stride = dyn_cast<StrideOp>(user);
    user->getResult(0).replaceAllUsesWith(
        stride ? strideOf(static_cast<int64_t>(stride.getAxis())) : pointer);
    user->erase();
  }
  return success();
}

namespace {

class AbiLowering : RuntimeBuilder {
public:
  using RuntimeBuilder::RuntimeBuilder;

  LogicalResult lower(BlockArgument argument) {
    Value arguments = function.getArgument(1);
    size_t start = argument.getArgNumber() * sizeof(runtime::Argument);
    Value data = loadField(arguments, start + offsetof(runtime::Argument, data),
                           pointerType());
    for (Operation *user : llvm::make_early_inc_range(argument.getUsers()))
      if (auto dim = dyn_cast<DimOp>(user)) {
        dim.replaceAllUsesWith(
            loadField(arguments,
                      start + offsetof(runtime::Argument, sizes) +
                          dim.getAxis() * sizeof(int64_t),
                      getIndexType()));
        dim.erase();
      }
    return bind(argument, data, [&](int64_t axis) {
      return loadField(arguments,
                       start + offsetof(runtime::Argument, strides) +
                           axis * sizeof(int64_t),
                       getIndexType());
    });
  }

  LogicalResult lower(AllocOp alloc) {
    moveTo(alloc);
    std::optional<int64_t> bytes = staticBytes(alloc);
    bool isResult = alloc.getResultNumber().has_value();
    bool onStack = !isResult && bytes && *bytes <= kMostStackBuffer &&
                   stackBytes + *bytes <= kMostStack;
    Value pointer =
        onStack ? reserveStack(alloc, *bytes)
                : askRuntime(alloc, bytes ? i64(*bytes) : dynamicBytes(alloc));
    auto strideOf = [&](int64_t axis) {
      return strideInBytes(*this, alloc, axis);
    };
    if (failed(bind(alloc, pointer, strideOf)))
      return failure();
    if (!isResult && !onStack) {
      setInsertionPointAfter(lastUse(pointer));
      call(offsetof(Table, release), nullptr, pointer);
    }
    alloc.erase();
    return success();
  }

  LogicalResult lower(DataOp op) {
    moveTo(op);
    if (failed(bind(op, data(llvm::fromHex(op.getDigits())), nullptr)))
      return failure();
    op.erase();
    return success();
  }

  void lower(CheckOp check) {
    moveTo(check);
    require(check.getCondition(),
            check.getFault() == Fault::Index ? Status::BadIndex
                                             : Status::BadShape,
            check.getMessage(), check.getValues());
    check.erase();
  }

  void lower(cube::IssueOp issue) {
    moveTo(issue);
    auto [file, line] = site();
    SmallVector<Value> words{file, i64(line)};
    llvm::append_range(words, issue.getWords());
    // One stack area serves every instruction, since the runtime copies it.
    if (!instruction)
      instruction = reserveSlots(runtime::cube::kMostWords);
    storeFromTemplate(instruction, words);
    BailOp::create(*this,
                   call(offsetof(Table, issue), getI32Type(), instruction));
    for (OpResult answer : issue.getAnswers())
      answer.replaceAllUsesWith(
          loadField(instruction, answer.getResultNumber() * sizeof(int64_t),
                    answer.getType()));
    issue.erase();
  }

private:
  /// The file and line of the op being lowered.
  std::pair<Value, int32_t> site() {
    auto place = getLoc()->findInstanceOf<FileLineColLoc>();
    return {text(place ? place.getFilename().getValue() : ""),
            place ? static_cast<int32_t>(place.getLine()) : 0};
  }

  void moveTo(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
  }

  Value reserveStack(AllocOp alloc, int64_t bytes) {
    stackBytes += bytes + runtime::kAlignment;
    InsertionGuard guard(*this);
    auto task = alloc->getParentOfType<cpu::ParallelOp>();
    setInsertionPointToStart(task ? task.getBody() : &function.front());
    Value count = LLVM::ConstantOp::create(*this, getI64IntegerAttr(bytes));
    return LLVM::AllocaOp::create(*this, pointerType(), getI8Type(), count,
                                  runtime::kAlignment);
  }

  Value askRuntime(AllocOp alloc, Value bytes) {
    Value pointer;
    if (std::optional<uint64_t> number = alloc.getResultNumber()) {
      Value shape = spill(llvm::map_to_vector(
          sizesOf(alloc), [&](const LinearForm &size) { return value(size); }));
      pointer = call(offsetof(Table, result), pointerType(),
                     {i64(static_cast<int64_t>(*number)), bytes, shape});
    } else {
      pointer = call(offsetof(Table, acquire), pointerType(), bytes);
    }
    require(LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, pointer,
                                 LLVM::ZeroOp::create(*this, pointerType())),
            Status::NoMemory, "out of memory for a tile of {0} bytes", bytes);
    return pointer;
  }

  /// The product is taken in floating point too, to saturate rather than wrap.
  Value dynamicBytes(AllocOp alloc) {
    auto real = [&](Value integer) -> Value {
      return arith::SIToFPOp::create(*this, getF64Type(), integer);
    };
    Value bytes = i64(alloc.getType().getElementBytes());
    Value estimate = real(bytes);
    for (auto [axis, block] : llvm::enumerate(storageOf(alloc).getBlocks())) {
      Value size = toAbi(
          value(blocksAlong(*this, alloc, static_cast<int64_t>(axis)) * block));
      bytes = arith::MulIOp::create(*this, bytes, size);
      estimate = arith::MulFOp::create(*this, estimate, real(size));
    }
    Value fits =
        arith::CmpFOp::create(*this, arith::CmpFPredicate::OLT, estimate,
                              constant(getF64FloatAttr(0x1p62)));
    return arith::SelectOp::create(*this, fits, bytes, i64(INT64_MAX));
  }

  /// The address of a constant with these bytes.
  Value data(StringRef bytes) {
    LLVM::GlobalOp &global = constants[bytes];
    if (!global) {
      InsertionGuard guard(*this);
      setInsertionPoint(function);
      global = LLVM::GlobalOp::create(
          *this, LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
          /*isConstant=*/true, LLVM::Linkage::Private,
          "data" + std::to_string(constants.size()), getStringAttr(bytes));
    }
    return LLVM::AddressOfOp::create(*this, global);
  }

  Value text(StringRef string) { return data(string.str() + '\0'); }

  /// Most words are constants. A store for each would be most of the code.
  void storeFromTemplate(Value slots, ArrayRef<Value> words) {
    SmallVector<int64_t> known = llvm::map_to_vector(words, [](Value word) {
      return getConstantIntValue(word).value_or(0);
    });
    StringRef bytes(reinterpret_cast<const char *>(known.data()),
                    known.size_in_bytes());
    LLVM::MemcpyOp::create(*this, slots, data(bytes),
                           i64(static_cast<int64_t>(bytes.size())),
                           /*isVolatile=*/false);
    for (auto [slot, word] : llvm::enumerate(words))
      if (!getConstantIntValue(word))
        storeSlot(slots, slot, word);
  }

  void require(Value condition, Status status, StringRef message,
               ValueRange values) {
    auto branch = scf::IfOp::create(*this, getI32Type(), condition,
                                    /*withElseRegion=*/true);
    BailOp::create(*this, branch.getResult(0));
    InsertionGuard guard(*this);
    setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(*this, i32(0));

    setInsertionPointToStart(branch.elseBlock());
    auto [file, line] = site();
    SmallVector<Value> arguments{i32(static_cast<int32_t>(status)), file,
                                 i32(line), text(message)};
    llvm::append_range(arguments, values);
    arguments.resize(6, i64(0));
    scf::YieldOp::create(*this,
                         call(offsetof(Table, fail), getI32Type(), arguments));
  }

  llvm::StringMap<LLVM::GlobalOp> constants;
  int64_t stackBytes = 0;
  Value instruction;
};

} // namespace

static LogicalResult lowerKernel(func::FuncOp kernel) {
  SmallVector<Operation *> ops = collect<Operation *>(kernel);
  for (Operation *op : llvm::reverse(ops))
    if ((isAlias(op) || isa<IotaOp>(op)) && op->use_empty())
      op->erase();

  OpBuilder builder(kernel);
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  LLVM::LLVMFuncOp entry = createAbiFunction(builder, kernel.getLoc(),
                                             kEntryName, {pointer, pointer});
  Operation *first = &entry.front().front();
  AbiLowering lowering(first);
  for (BlockArgument argument : kernel.getArguments())
    if (failed(lowering.lower(argument)))
      return failure();
  kernel.front().getTerminator()->erase();
  entry.front().getOperations().splice(first->getIterator(),
                                       kernel.front().getOperations());
  kernel.erase();

  for (AllocOp alloc : collect<AllocOp>(entry))
    if (failed(lowering.lower(alloc)))
      return failure();
  for (DataOp data : collect<DataOp>(entry))
    if (failed(lowering.lower(data)))
      return failure();
  for (CheckOp check : collect<CheckOp>(entry))
    lowering.lower(check);
  for (cube::IssueOp issue : collect<cube::IssueOp>(entry))
    lowering.lower(issue);
  return success();
}

namespace {
struct LowerToAbi : impl::LowerToAbiBase<LowerToAbi> {
  void runOnOperation() override {
    for (func::FuncOp kernel : collect<func::FuncOp>(getOperation()))
      if (failed(lowerKernel(kernel)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace fractile
