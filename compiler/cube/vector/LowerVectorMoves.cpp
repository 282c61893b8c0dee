//===- LowerVectorMoves.cpp - Makes vector programs of moves --------------===//
//
// Needs statements without matmuls, whose reductions have one axis. Each
// becomes a task or part of its own, and goes over its strips: tiles of two
// axes in UB.
//
//   for each strip:
//     copy each leaf from GM to UB; compute from UB to UB; copy to GM
//
// A tile that is kept in UB is used where it is. A reduction goes over the
// strips along its axis before it copies to GM. A long sum of floats carries
// into further accumulators, so that none drifts.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Passes.h"
#include "compiler/cube/lower/CoreBuilder.h"
#include "compiler/cube/vector/Strips.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERVECTORMOVES
#include "compiler/cube/Passes.h.inc"

using cube::Space;

namespace {

/// A value on the current strip: a constant, or elements of a buffer.
struct Operand {
  Value value;
  LinearForm offset = 0;
  /// From row to row of the strip, and from column to column.
  std::array<int64_t, 2> steps = {};
};

class VectorProgram : CoreBuilder {
public:
  explicit VectorProgram(const Strips &strips)
      : CoreBuilder(strips.statement, cube::Unit::Vector), strips(strips),
        statement(strips.statement), reduction(strips.reduction),
        axes(strips.axes) {}

  void generate() {
    Forms counts;
    LinearForm work = 1;
    for (auto [axis, size] : llvm::enumerate(strips.sizes)) {
      counts.push_back(
          strips.isReduced(axis) ? 1 : ceilDivide(size, shareAlong(axis)));
      if (!isAlone)
        work = multiply(work, axis == axes[1] ? ceilDivide(size, 64) : size);
    }
    if (!isAlone)
      weigh(work * std::ssize(strips.program.steps) + 50);
    forEachItem(counts, [&](const Forms &point) {
      for (auto [axis, number] : llvm::enumerate(point))
        spans.push_back(blockAt(number, shareAlong(axis), strips.sizes[axis]));
      forEachStrip(0);
    });
  }

private:
  using Buffer = VectorSteps::Buffer;
  using Varies = VectorSteps::Varies;

  /// What one item takes. That may be several strips along the axes that a
  /// strip lacks.
  int64_t shareAlong(unsigned axis) const {
    return strips.isForced && !strips.asked.empty() &&
                   !llvm::is_contained(axes, axis)
               ? strips.asked[axis]
               : strips.steps[axis];
  }

  void forEachStrip(unsigned axis) {
    if (axis < spans.size()) {
      Span all = spans[axis];
      bool isCut = shareAlong(axis) != strips.steps[axis];
      loop(isCut ? all.size : 1, [&](const LinearForm &index) {
        spans[axis] = isCut ? Span{all.offset + index, 1} : all;
        forEachStrip(axis + 1);
      });
    } else if (reduction) {
      accumulate();
    } else if (Operand result = evaluate();
               strips.program.steps.back().buffer) {
      store(result.value,
            strips.program.buffers[strips.program.steps.back().buffer.value()]);
    }
  }

  std::array<LinearForm, 2> shapeOf(const Buffer &buffer) {
    return buffer.shapeFor(spans[axes[0]].size, spans[axes[1]].size);
  }

  /// The current strip of a leaf or of the destination.
  Access current(Value tile) {
    Access access = withTwoAxes(tile);
    for (auto [axis, span] : llvm::enumerate(spans))
      access.slice(axis, span.offset, span.size);
    for (unsigned axis = access.rank(); axis-- > 0;)
      if (!llvm::is_contained(axes, axis))
        access.select(axis, 0);
    if (axes[0] > axes[1])
      access.swapAxes(0, 1);
    return access;
  }

  /// The part of that which a buffer holds, as it lies there.
  Access partFor(Value tile, const Buffer &buffer) {
    Access access = current(tile);
    if (buffer.isTurned)
      access.swapAxes(0, 1);
    access.sizes = Forms(ArrayRef<LinearForm>(shapeOf(buffer)));
    return access;
  }

  Operand allocate(const Buffer &own) {
    auto [rows, columns] =
        own.shapeFor(strips.steps[axes[0]], strips.steps[axes[1]]);
    Value place = buffer(Space::UB, rows, columns, own.type);
    std::array<int64_t, 2> steps{
        cast<cube::BufferType>(place.getType()).getColumns(), 1};
    if (own.isTurned)
      std::swap(steps[0], steps[1]);
    return {
        place, 0, {own.varies[0] ? steps[0] : 0, own.varies[1] ? steps[1] : 0}};
  }

  Operand inUb(Value tile) {
    Home home = Home::of(tile).value();
    Access access = current(tile);
    return {home.buffer,
            home.offsetOf(access),
            {home.stepAlong(access, 0), home.stepAlong(access, 1)}};
  }

  /// For an instruction of this shape.
  Value window(Operand operand, const Buffer &shape) {
    auto type = dyn_cast<cube::BufferType>(operand.value.getType());
    if (!type)
      return operand.value;
    std::array natural{type.getColumns(), int64_t{1}};
    for (size_t i : {0, 1})
      if (!shape.varies[i])
        operand.steps[i] = natural[shape.isTurned ? 1 - i : i];
    if (shape.isTurned)
      std::swap(operand.steps[0], operand.steps[1]);
    if (operand.offset == 0 && operand.steps == natural)
      return operand.value;
    return cube::WindowOp::create(*this, type, operand.value, value(0),
                                  value(operand.offset),
                                  getDenseI64ArrayAttr(operand.steps), nullptr);
  }

  void apply(Location loc, Function function, bool isUnsigned,
             ArrayRef<Operand> inputs, const Operand &dest, Varies varies) {
    Buffer shape{Buffer::Scratch, {}, varies, varies == Varies{true, false}};
    auto [rows, columns] = shapeOf(shape);
    auto windows = llvm::map_to_vector(
        inputs, [&](const Operand &input) { return window(input, shape); });
    cube::ApplyOp::create(*this, loc, function, isUnsigned, windows,
                          window(dest, shape), value(rows), value(columns));
  }

  void load(Value leaf, const Buffer &own, Value dest) {
    Access access = partFor(leaf, own);
    if (!access.isIota()) {
      copy(view(access), {}, dest);
      return;
    }
    const auto &[first, walk] = access.coordinates.front();
    cube::IotaOp::create(*this, dest, value(access.sizes[0]),
                         value(access.sizes[1]), value(first),
                         ArrayRef<int64_t>{walk.axis == 0 ? walk.step : 0,
                                           walk.axis == 1 ? walk.step : 0});
  }

  void store(Value result, const Buffer &own) {
    Access dest = partFor(statement.getDest(), own);
    std::optional<Home> home = Home::of(dest.root);
    Value to = home ? from(home->buffer, home->cornerOf(dest)) : view(dest);
    cube::CopyOp::create(*this, result, to,
                         values({0, 0, dest.sizes[0], dest.sizes[1]}),
                         /*transpose=*/false, statement.getAdds());
  }

  Operand evaluate() {
    const VectorSteps &program = strips.program;
    auto buffers = llvm::map_to_vector(
        program.buffers, [&](const Buffer &own) { return allocate(own); });
    SmallVector<Operand> results;
    for (const VectorSteps::Step &step : program.steps) {
      Operand result = step.buffer ? buffers[*step.buffer]
                       : step.tile ? inUb(step.tile)
                                   : Operand{constant(step.constant)};
      if (!step.inputs.empty())
        apply(step.loc.value_or(getLoc()), step.function, step.isUnsigned,
              llvm::map_to_vector(step.inputs,
                                  [&](size_t input) { return results[input]; }),
              result, step.varies);
      else if (step.buffer)
        load(step.tile, program.buffers[*step.buffer], result.value);
      results.push_back(result);
    }
    return results.back();
  }

  void accumulate() {
    bool isDown = strips.isReduced(axes[0]);
    unsigned axis = axes[isDown ? 0 : 1];
    int64_t step = strips.steps[axis];
    const LinearForm &length = strips.sizes[axis];
    Type element = reduction.getType().getElementType();
    Buffer kept{Buffer::Output, element, {!isDown, isDown}, !isDown};
    spans[axis] = {0, 1};
    bool staysInUb = Home::of(statement.getDest()).has_value();
    SmallVector<Operand> accs{staysInUb ? inUb(statement.getDest())
                                        : allocate(kept)};
    for (int64_t level = 0; level < strips.carries; ++level)
      accs.push_back(allocate(kept));

    auto clear = [&](const Operand &acc) {
      apply(getLoc(), Function::Convert, false,
            Operand{constant(reduction.getNeutralElement())}, acc, kept.varies);
    };
    auto carry = [&](const Operand &part, const Operand &acc) {
      apply(reduction.getLoc(), Function::Add, false, {acc, part}, acc,
            kept.varies);
    };
    auto forEachCarry = [&](function_ref<void(const Operand &)> visit) {
      if (strips.carries > 0)
        when(atMost(Strips::kRun * step + 1, length),
             [&] { llvm::for_each(llvm::drop_begin(accs), visit); });
    };
    // Least and greatest are of one element or more.
    bool isOneStrip = provablyAtMost(length, step) &&
                      (provablyAtMost(1, length) || reduction.needsElements());
    if (!isOneStrip)
      clear(accs.front());
    forEachCarry(clear);
    forEachBlock(
        length, step, [&](const LinearForm &start, const LinearForm &size) {
          for (int64_t level = 0, period = Strips::kRun; level < strips.carries;
               ++level, period *= Strips::kRun) {
            LinearForm done = max(divide(start, step), 1);
            when(atMost(done, divide(done, period) * period), [&] {
              carry(accs[level], accs[level + 1]);
              clear(accs[level]);
            });
          }
          spans[axis] = {start, size};
          Buffer full{Buffer::Scratch, {}, {true, true}};
          Value terms = window(evaluate(), full);
          cube::ReduceOp::create(
              *this, reduction.getLoc(), reduction.getFunction(),
              element.isUnsignedInteger(), terms,
              window(accs.front(), {Buffer::Scratch, {}, kept.varies}),
              value(spans[axes[0]].size), value(spans[axes[1]].size),
              isDown ? 0 : 1, isOneStrip);
        });
    spans[axis] = {0, 1};
    forEachCarry([&](const Operand &acc) { carry(acc, accs.front()); });
    if (!staysInUb)
      store(accs.front().value, kept);
  }

  const Strips &strips;
  StatementOp statement;
  ReduceOp reduction;
  std::array<unsigned, 2> axes;
  /// The current strip.
  SmallVector<Span> spans;
};

} // namespace

/// For the statements of one task, or for one that is in none.
static LogicalResult lowerTogether(Operation *scope, const Choices &choices) {
  int64_t room = chipOf(scope).bytes[toRuntime(Space::UB)] -
                 residentEndOf(scope, Space::UB);
  SmallVector<Strips, 1> all;
  for (StatementOp statement : collect<StatementOp>(scope)) {
    if (statement.getMatmul())
      return statement.emitOpError(
          "still has a matmul; run cube-lower-matmuls first");
    all.emplace_back(
        statement, choices.shapeForVectors("vec_shape",
                                           choices.isSurveyed()
                                               ? Strips::shapesToTry(statement)
                                               : std::vector<Setting>()));
  }
  if (failed(Strips::choose(all, room, choices)))
    return failure();
  for (Strips &strips : all) {
    VectorProgram(strips).generate();
    strips.statement.erase();
  }
  return success();
}

namespace {
struct LowerVectorMoves
    : ChoosingPass<impl::LowerVectorMovesBase<LowerVectorMoves>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    Choices choices = readChoices();
    SetVector<Operation *> scopes;
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      scopes.insert(taskOf(statement) ? taskOf(statement)
                                      : statement.getOperation());
    for (Operation *scope : scopes)
      if (failed(lowerTogether(scope, choices)))
        return signalPassFailure();
  }
};
} // namespace

std::unique_ptr<Pass> createLowerVectorMoves(Survey *survey) {
  return std::make_unique<LowerVectorMoves>(survey);
}

} // namespace fractile
