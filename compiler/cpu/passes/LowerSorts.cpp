//===- LowerSorts.cpp - A sorting network on vectors ----------------------===//
//
// Needs statements. Each row is copied into a buffer of 2^n vectors, padded
// with the greatest key, and sorted there by a bitonic network, which has no
// branch. Key `i` ends in lane `i / 2^n` of vector `i % 2^n`. So nearly every
// step compares whole vectors, and a pass over the buffer takes three steps in
// registers.
//
//   out = sort(x)   ->   for each row:
//                          work = x[row]; <passes>; out[row] = work.T
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/vector/Functions.h"
#include "compiler/vector/VectorBuilder.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_LOWERSORTS
#include "compiler/cpu/Passes.h.inc"

/// The vectors that a pass holds in registers, and the steps that it takes on
/// them.
constexpr int64_t kStepsInPass = 3;
constexpr int64_t kHeld = 1 << kStepsInPass;

namespace {
class Network : public VectorBuilder {
public:
  /// `work` has `kHeld << levels` vectors.
  Network(Operation *place, Value work, LinearForm vectors, LinearForm levels)
      : VectorBuilder(place, typeOf(work).getElementType()),
        work(Access::of(work)), vectors(std::move(vectors)),
        levels(std::move(levels)) {}

  /// Each level merges sorted blocks in pairs. The last few have blocks of
  /// several lanes.
  void generate() {
    loop(divide(vectors, kHeld), [&](const LinearForm &block) {
      update(spaced(block * kHeld, 1, kHeld), [&](MutableArrayRef<Value> held) {
        for (size_t size = 2; size <= held.size(); size *= 2)
          for (size_t first = 0; first < held.size(); first += size)
            mergeHeld(held.slice(first, size), /*mirrors=*/true);
      });
    });
    int64_t laneLevels = llvm::Log2_64(isa.lanes);
    fold(levels + laneLevels, {value(2)},
         [&](Carried &carried, const LinearForm &level) {
           LinearForm stride = LinearForm::ofAtom(carried[0]);
           Value isWithinLanes = atMost(level + 1, levels);
           when(isWithinLanes, [&] { pass(stride, kHeld, /*mirrors=*/true); });
           for (int64_t own = 0; own < laneLevels; ++own)
             when(createOrFold<arith::AndIOp>(atMost(levels + own, level),
                                              atMost(level, levels + own)),
                  [&] { mergeLanes(int64_t{2} << own); });
           auto choose = [&](const LinearForm &a, const LinearForm &b) {
             return LinearForm::of(createOrFold<arith::SelectOp>(
                 isWithinLanes, value(a), value(b)));
           };
           finishBlocks(choose(stride, vectors),
                        choose(level + 1, levels + kStepsInPass));
           carried[0] = value(stride * 2);
         });
  }

private:
  static Forms spaced(const LinearForm &first, const LinearForm &stride,
                      int64_t count) {
    return llvm::map_to_vector<2>(
        llvm::seq(count), [&](int64_t i) { return first + stride * i; });
  }

  void update(const Forms &places,
              function_ref<void(MutableArrayRef<Value>)> change) {
    Lanes lanes = Lanes::full(isa.lanes);
    auto held = llvm::map_to_vector(places, [&](const LinearForm &at) {
      return load(work, at * isa.lanes, lanes);
    });
    change(held);
    for (auto [vector, at] : llvm::zip_equal(held, places))
      store(vector, work, at * isa.lanes, lanes);
  }

  void order(Value &low, Value &high) {
    Value least = applyFunction(*this, Function::Min, false, {low, high});
    high = applyFunction(*this, Function::Max, false, {low, high});
    low = least;
  }

  /// Sorts a bitonic sequence, or if it `mirrors` two rising halves.
  void mergeHeld(MutableArrayRef<Value> held, bool mirrors) {
    size_t half = held.size() / 2;
    for (size_t i = 0; i < half; ++i)
      order(held[i], held[mirrors ? held.size() - 1 - i : half + i]);
    if (half > 1)
      for (size_t first : {size_t{0}, half})
        mergeHeld(held.slice(first, half), /*mirrors=*/false);
  }

  /// The first steps of merging each block of `count * stride` vectors.
  void pass(const LinearForm &stride, int64_t count, bool mirrors) {
    loop(divide(vectors, stride * count), [&](const LinearForm &block) {
      LinearForm first = multiply(block, stride * count);
      loop(stride, [&](const LinearForm &i) {
        Forms places = spaced(first + i, stride, count / 2);
        places.append(spaced(first + stride * (count / 2) +
                                 (mirrors ? stride - 1 - i : i),
                             stride, count / 2));
        update(places,
               [&](MutableArrayRef<Value> held) { mergeHeld(held, mirrors); });
      });
    });
  }

  /// Sorts bitonic blocks of `size` vectors, which is two to the power `steps`.
  void finishBlocks(const LinearForm &size, const LinearForm &steps) {
    LinearForm passes = divide(steps, kStepsInPass);
    fold(passes, {value(size)}, [&](Carried &carried, const LinearForm &) {
      LinearForm stride = divide(LinearForm::ofAtom(carried[0]), kHeld);
      pass(stride, kHeld, /*mirrors=*/false);
      carried[0] = value(stride);
    });
    LinearForm rest = steps - passes * kStepsInPass;
    for (int64_t own = 1; own < kStepsInPass; ++own)
      when(createOrFold<arith::AndIOp>(atMost(own, rest), atMost(rest, own)),
           [&] { pass(1, int64_t{1} << own, /*mirrors=*/false); });
  }

  Value swapLanes(Value vector, int64_t bits) {
    return shuffle(vector, vector,
                   llvm::map_to_vector(llvm::seq(isa.lanes), [&](int64_t lane) {
                     return lane ^ bits;
                   }));
  }

  /// `high` in the lanes that have `bit`, and else `low`.
  Value blend(Value low, Value high, int64_t bit) {
    return shuffle(low, high,
                   llvm::map_to_vector(llvm::seq(isa.lanes), [&](int64_t lane) {
                     return (lane & bit) != 0 ? isa.lanes + lane : lane;
                   }));
  }

  /// The steps of a merge that compare different lanes of each group.
  void mergeLanes(int64_t group) {
    loop(divide(vectors, 2), [&](const LinearForm &i) {
      update({i, vectors - 1 - i}, [&](MutableArrayRef<Value> held) {
        Value low = held[0];
        Value high = swapLanes(held[1], group - 1);
        order(low, high);
        held[0] = blend(low, high, group / 2);
        held[1] = swapLanes(blend(high, low, group / 2), group - 1);
        for (Value &vector : held)
          for (int64_t bit = group / 4; bit > 0; bit /= 2) {
            Value other = swapLanes(vector, bit);
            order(vector, other);
            vector = blend(vector, other, bit);
          }
      });
    });
  }

  Access work;
  LinearForm vectors, levels;
};

class RowSorter : StatementBuilder {
public:
  RowSorter(StatementOp statement, SortOp sort)
      : StatementBuilder(statement), statement(statement),
        source(sort.getSource()), sizes(sizesOf(source)),
        key(typeOf(source).getElementType()),
        lanes(isaFor(statement, key).lanes) {
    countVectors();
    work = alloc({vectors * lanes}, key);
  }

  void generate(Forms row = {}) {
    if (row.size() + 1 < sizes.size()) {
      row.emplace_back();
      loop(sizes[row.size() - 1], [&](const LinearForm &i) {
        row.back() = i;
        generate(row);
      });
      return;
    }
    auto select = [&](Access &access, const Axes & = {}) {
      for (const LinearForm &i : row)
        access.select(0, i);
    };
    const LinearForm &length = sizes.back();
    assign(rebuild(source, {select}), corner(work, {length}));
    LinearForm spare = vectors * lanes - length;
    Value greatest = constant(neutralElementOf(Function::Min, key));
    Value padding = slice(work, Span{length, spare});
    StatementOp filling = assign(
        map({}, {spare}, key, [&](ValueRange) { return greatest; }), padding);
    Network network(filling, work, vectors, levels);
    network.setInsertionPointAfter(filling);
    network.generate();
    loop(min(ceilDivide(length, vectors), lanes), [&](const LinearForm &lane) {
      LinearForm first = multiply(lane, vectors);
      LinearForm count =
          knownDivisor(length) % vectors.asConstant().value_or(kMaxElements) ==
                  0
              ? vectors
              : min(vectors, length - first);
      Access column = Access::of(work);
      column.slice(0, lane, count, lanes);
      Access dest = Access::of(statement.getDest());
      select(dest);
      dest.slice(0, first, count);
      assign(view(column), view(dest));
    });
  }

private:
  /// The least power of two that has room, and how often that is doubled from
  /// `kHeld`.
  void countVectors() {
    LinearForm needed = max(ceilDivide(sizes.back(), lanes), kHeld);
    if (std::optional<int64_t> known = needed.asConstant()) {
      levels = llvm::Log2_64_Ceil(*known) - kStepsInPass;
      vectors = kHeld << levels.constantTerm();
      return;
    }
    VectorBuilder counter(statement);
    auto counted = counter.fold(
        llvm::Log2_64(kMaxRunTimeIndex), {value(kHeld), value(0)},
        [&](VectorBuilder::Carried &carried, const LinearForm &) {
          LinearForm room = LinearForm::ofAtom(carried[0]);
          LinearForm isShort = counter.min(counter.max(needed - room, 0), 1);
          carried = {counter.value(room + counter.multiply(isShort, room)),
                     counter.value(LinearForm::ofAtom(carried[1]) + isShort)};
        });
    vectors = max(LinearForm::ofAtom(counted[0]), kHeld);
    levels = max(LinearForm::ofAtom(counted[1]), 0);
  }

  StatementOp statement;
  Value source;
  Forms sizes;
  Type key;
  int64_t lanes;
  LinearForm vectors, levels;
  Value work;
};
} // namespace

namespace {
struct LowerSorts : impl::LowerSortsBase<LowerSorts> {
  void runOnOperation() override {
    for (SortOp sort : collect<SortOp>(getOperation())) {
      auto statement = sort->getParentOfType<StatementOp>();
      ensure(statement != nullptr, "tile-fuse has run");
      RowSorter(statement, sort).generate();
      statement.erase();
    }
  }
};
} // namespace

} // namespace fractile
