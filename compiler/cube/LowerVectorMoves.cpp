//===- LowerVectorMoves.cpp - Makes vector programs of moves --------------===//
//
// Needs statements without matmuls. Each becomes a phase on the vector cores,
// in tiles of two axes that fit UB twice over.
//
//   for each tile that falls to this core:
//     copy each leaf from GM to UB; compute from UB to UB; copy to GM
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/cube/PhaseBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERVECTORMOVES
#include "compiler/Passes.h.inc"

using cube::Space;
using runtime::cube::kBlockBytes;

/// An upper bound on the bytes of UB that one element of `tile` needs.
static int64_t bytesPerElement(Value tile) {
  int64_t bytes = typeOf(tile).getElementBytes();
  if (auto map = tile.getDefiningOp<MapOp>()) {
    for (Value input : map.getInputs())
      bytes += bytesPerElement(input);
    bytes += 4 * std::ssize(map.getBody()->getOperations());
  }
  return bytes;
}

namespace {

class VectorProgram : PhaseBuilder {
public:
  VectorProgram(MoveOp move, int64_t repeats)
      : PhaseBuilder(move, cube::Unit::Vector), move(move),
        dest(withTwoAxes(move.getDest())), steps(dest.rank(), 1) {
    chooseTile(repeats);
  }

  void generate() {
    Forms counts;
    for (auto [size, step] : llvm::zip_equal(dest.sizes, steps))
      counts.push_back(ceilDivide(size, step));
    forEachItem(counts, [&](const Forms &point) {
      for (auto [number, size, step] :
           llvm::zip_equal(point, dest.sizes, steps))
        spans.push_back({number * step, min(step, size - number * step)});
      window = {0, 0, spans[rowAxis].size, spans[columnAxis].size};
      Value result = convert(evaluate(move.getSource()), dest.elementType());
      copy(result, window, inGm(move.getDest()));
    });
  }

private:
  static Access withTwoAxes(Value tile) {
    Access access = Access::of(tile);
    access.sizes.resize(std::max(access.rank(), 2U), 1);
    return access;
  }

  int64_t boundOf(unsigned axis) {
    return std::clamp<int64_t>(
        upperBound(dest.sizes[axis]).value_or(kMaxElements), 1, kMaxElements);
  }

  void chooseTile(int64_t repeats) {
    // Rows of UB run along the destination's grain, and pile up along its
    // longest other axis.
    SmallVector<unsigned> axes = llvm::to_vector(llvm::seq(dest.rank()));
    columnAxis = std::ranges::min(axes, {}, [&](unsigned axis) {
      return std::pair(boundOf(axis) == 1, dest.pitchAlong(axis));
    });
    llvm::erase(axes, columnAxis);
    rowAxis = std::ranges::max(axes, {},
                               [&](unsigned axis) { return boundOf(axis); });

    const Chip &chip = chipOf(phase);
    auto share =
        static_cast<double>(repeats) / static_cast<double>(chip.vectorCores);
    for (unsigned axis : llvm::seq(dest.rank()))
      share *= static_cast<double>(boundOf(axis));
    int64_t room = chip.bytes[toRuntime(Space::UB)] / 2 /
                   (bytesPerElement(move.getSource()) + dest.elementBytes());
    // Below some thousands of elements a transfer is all latency.
    auto elements = static_cast<int64_t>(
        std::min(std::max(share, 2048.0), static_cast<double>(room)));
    // Rows of this many elements are whole blocks in every dtype.
    int64_t blocks = std::clamp<int64_t>(
        elements / kBlockBytes, 1,
        llvm::divideCeilSigned(boundOf(columnAxis), kBlockBytes));
    steps[columnAxis] = blocks * kBlockBytes;
    steps[rowAxis] =
        std::clamp<int64_t>(elements / steps[columnAxis], 1, boundOf(rowAxis));
  }

  /// The current tile of a leaf or of the destination.
  Value inGm(Value tile) {
    Access access = withTwoAxes(tile);
    for (auto [axis, span] : llvm::enumerate(spans))
      access.slice(axis, span.offset, span.size);
    for (unsigned axis = access.rank(); axis-- > 0;)
      if (axis != rowAxis && axis != columnAxis)
        access.select(axis, 0);
    if (rowAxis > columnAxis)
      access.swapAxes(0, 1);
    return view(access);
  }

  Value newTile(Type element) {
    return buffer(Space::UB, steps[rowAxis], steps[columnAxis], element);
  }

  Value convert(Value source, Type element) {
    if (cube::elementTypeOf(source) == element)
      return source;
    Value result = newTile(element);
    copy(source, window, result);
    return result;
  }

  Value evaluate(Value tile) {
    Type element = typeOf(tile).getElementType();
    auto map = tile.getDefiningOp<MapOp>();
    if (!map) {
      Value source = inGm(tile);
      Value loaded = newTile(element);
      copy(source, {}, loaded);
      return loaded;
    }
    for (auto [input, scalar] :
         llvm::zip_equal(map.getInputs(), map.getBody()->getArguments()))
      computed.map(scalar, evaluate(input));
    return convert(compute(map.getBody()->getTerminator()->getOperand(0)),
                   element);
  }

  Value compute(Value scalar) {
    if (Value known = computed.lookupOrNull(scalar))
      return known;
    Value result;
    if (TypedAttr attr; matchPattern(scalar, m_Constant(&attr))) {
      result = newTile(scalar.getType());
      cube::FillOp::create(*this, result, value(window[2]), value(window[3]),
                           attr);
    } else {
      result = convert(compute(scalar.getDefiningOp()->getOperand(0)),
                       scalar.getType());
    }
    computed.map(scalar, result);
    return result;
  }

  MoveOp move;
  Access dest;
  unsigned rowAxis = 0;
  unsigned columnAxis = 1;
  /// The tile's size along each axis.
  SmallVector<int64_t> steps;
  /// The current tile, in the statement and in UB.
  SmallVector<Span> spans;
  Forms window;
  IRMapping computed;
};

} // namespace

namespace {
struct LowerVectorMoves : impl::LowerVectorMovesBase<LowerVectorMoves> {
  void runOnOperation() override {
    for (MoveOp move : collect<MoveOp>(getOperation())) {
      if (matmulOf(move.getSource())) {
        move.emitOpError("still has a matmul; run cube-lower-matmuls first");
        return signalPassFailure();
      }
      VectorProgram(move, repeatsOf(move)).generate();
      eraseWithTree(move);
    }
  }
};
} // namespace

} // namespace fractile
