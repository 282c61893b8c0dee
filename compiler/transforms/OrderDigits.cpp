//===- OrderDigits.cpp - Orders digits as memory is -----------------------===//
//
// Needs statements whose matmuls have two axes. Guarantees that an unfold which
// strides can describe is a view. The order within M, N or K does not matter to
// a product if all its tiles agree, so each takes the order of the memory that
// runs along it: K is (c, y, x) for NCHW and (y, x, c) for channels-last.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/IndexMap.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ORDERDIGITS
#include "compiler/transforms/Passes.h.inc"

namespace {
/// An axis in parts, and the order to take them in.
struct Order {
  Forms counts;
  SmallVector<unsigned> parts;
};
} // namespace

static double elementsOf(const IndexMap &map) {
  double elements = 1;
  for (auto [number, axis] : llvm::enumerate(map.axes))
    if (!map.isBroadcast(number))
      elements *= guessSize<double>(axis.size);
  return elements;
}

static int64_t pitchOf(const IndexMap &map, const Digit &digit) {
  return digit.walk.moves() ? map.seenBy(digit).pitchAlong(0) : INT64_MAX;
}

/// The axis with the digit whose elements lie closest; if two tie, the longer.
static unsigned grainOf(const IndexMap &map) {
  unsigned grain = 0;
  std::pair<int64_t, int64_t> best{INT64_MAX, 0};
  for (auto [number, axis] : llvm::enumerate(map.axes))
    for (const Digit &digit : axis.digits) {
      std::pair own{pitchOf(map, digit),
                    -upperBound(digit.count).value_or(kMaxElements)};
      if (own < best)
        std::tie(best, grain) = std::pair(own, number);
    }
  return grain;
}

/// The order of the largest tile that runs along `axis` of the statement.
static Order chooseOrder(StatementBuilder &builder, StatementOp statement,
                         int axis) {
  Order order;
  double most = 0;
  for (const Node &node : memoryOf(statement)) {
    IndexMap map(builder, Access::of(node.tile));
    unsigned grain = grainOf(map);
    if (grain >= 2 || node.axes[grain] != axis || elementsOf(map) <= most)
      continue;
    most = elementsOf(map);
    const Digits &digits = map.axes[grain].digits;
    order = {llvm::map_to_vector<2>(digits, std::mem_fn(&Digit::count)),
             llvm::to_vector(llvm::seq<unsigned>(digits.size()))};
    std::ranges::sort(order.parts, {}, [&](unsigned part) {
      return std::pair(-pitchOf(map, digits[part]), part);
    });
  }
  return order;
}

static bool reorder(IndexMap &map, unsigned axis, const Order &order) {
  IndexMap parts = map;
  if (!parts.split(axis, order.counts))
    return false;
  map.axes[axis].digits.clear();
  for (unsigned part : order.parts)
    map.axes[axis].digits.append(parts.axes[axis + part].digits);
  return true;
}

static void orderDigits(StatementOp statement) {
  if (!readsUnfolded(statement.getSource()) &&
      !readsUnfolded(statement.getDest()))
    return;
  auto replace = [&](function_ref<bool(IndexMap &, const Axes &)> edit) {
    StatementBuilder builder(statement);
    if (StatementOp edited = reindex(builder, statement, edit))
      std::exchange(statement, edited).erase();
  };
  replace([](IndexMap &, const Axes &) { return true; });
  if (!statement.getMatmul())
    return;
  for (int axis : {0, 1, kContracted}) {
    StatementBuilder builder(statement);
    Order order = chooseOrder(builder, statement, axis);
    if (llvm::is_sorted(order.parts))
      continue;
    replace([&](IndexMap &map, const Axes &axes) {
      // A table's last axes are not K.
      const auto *own = llvm::find(axes, axis);
      return own >= axes.begin() + 2 || isComputed(map.source.root) ||
             reorder(map, own - axes.begin(), order);
    });
  }
}

namespace {
struct OrderDigits : impl::OrderDigitsBase<OrderDigits> {
  void runOnOperation() override {
    llvm::for_each(collect<StatementOp>(getOperation()), orderDigits);
  }
};
} // namespace

} // namespace fractile
