//===- BoundsTest.cpp - Proofs about indices against brute force ----------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/IndexBuilder.h"
#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>

using namespace fractile;
using namespace mlir;

namespace {

constexpr int64_t kTrips = 9;

/// An index, and its value in each iteration of the loop.
struct Sample {
  Value value;
  std::array<int64_t, kTrips> runs;
};

class Bounds : public testing::Test {
protected:
  Bounds() {
    context.loadDialect<func::FuncDialect, tile::TileDialect>();
    module = parseSourceString<ModuleOp>(R"(
      func.func @f() {
        %n = arith.constant 9 : index
        tile.loop %i in %n {}
        return
      })",
                                         &context);
    module->walk([&](tile::LoopOp op) { loop = op; });
  }

  IndexBuilder builder() {
    return IndexBuilder(loop.getBody()->getTerminator());
  }

  Sample constant(int64_t number) {
    Sample sample{builder().value(number), {}};
    sample.runs.fill(number);
    return sample;
  }

  template <typename Op, typename Function>
  Sample apply(const Sample &a, const Sample &b, Function function) {
    IndexBuilder at = builder();
    Sample result{Op::create(at, a.value, b.value), {}};
    std::ranges::transform(a.runs, b.runs, result.runs.begin(), function);
    return result;
  }

  Sample generate(int depth) {
    if (depth == 0 && random() % 2 == 0)
      return constant(static_cast<int64_t>(random() % 21) - 10);
    if (depth == 0)
      return {loop.getIndex(), {0, 1, 2, 3, 4, 5, 6, 7, 8}};
    Sample a = generate(depth - 1);
    Sample b = generate(static_cast<int>(random() % depth));
    switch (random() % 6) {
    case 0:
      return apply<arith::AddIOp>(a, b, std::plus{});
    case 1:
      return apply<arith::SubIOp>(a, b, std::minus{});
    case 2:
      return apply<arith::MulIOp>(a, b, std::multiplies{});
    case 3:
      return apply<arith::MinSIOp>(a, b, std::ranges::min);
    case 4:
      return apply<arith::MaxSIOp>(a, b, std::ranges::max);
    default:
      if (llvm::is_contained(b.runs, 0))
        return a;
      return apply<arith::FloorDivSIOp>(
          a, b, llvm::divideFloorSigned<int64_t, int64_t>);
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  tile::LoopOp loop;
  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): repeatable.
};

TEST_F(Bounds, HoldInEveryIteration) {
  for (int trial = 0; trial < 3000; ++trial) {
    Sample sample = generate(1 + trial % 4);
    LinearForm form = LinearForm::of(sample.value);
    int64_t divisor = knownDivisor(form);
    for (int64_t value : sample.runs) {
      ASSERT_LE(lowerBound(form).value_or(value), value) << trial;
      ASSERT_GE(upperBound(form).value_or(value), value) << trial;
      ASSERT_EQ(divisor == 0 ? value : value % divisor, 0) << trial;
    }
  }
}

TEST_F(Bounds, SeeThroughAClampedSlice) {
  LinearForm start = LinearForm::ofAtom(loop.getIndex()) * 16;
  LinearForm size = builder().min(16, 131 - start);
  EXPECT_EQ(lowerBound(size), 3);
  EXPECT_EQ(upperBound(size), 16);
  EXPECT_EQ(upperBound(start + size), 131);
  EXPECT_EQ((start + 16 - start).asConstant(), 16);
}

TEST_F(Bounds, KnowARemainder) {
  LinearForm index = LinearForm::ofAtom(loop.getIndex()) * 5;
  LinearForm remainder = index - builder().divide(index, 6) * 6;
  EXPECT_EQ(lowerBound(remainder), 0);
  EXPECT_EQ(upperBound(remainder), 5);
}

} // namespace
