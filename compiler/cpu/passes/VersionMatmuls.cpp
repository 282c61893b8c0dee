//===- VersionMatmuls.cpp - Plans apart for few rows and for many ---------===//
//
// Needs statements with two axes. No one plan suits both a single row and a
// thousand, so a matmul with a run-time M (or else N) that has no bound gets a
// copy for each class of sizes that it can fall in.
//
//   out = a @ b   ->   scf.if %m == 1 { out[:1] = a[:1] @ b }
//                      scf.if 2 <= %m <= 8 { ... }  ...
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/builders/StatementBuilder.h"
#include "compiler/cpu/Passes.h"
#include "compiler/target/Choices.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_VERSIONMATMULS
#include "compiler/cpu/Passes.h.inc"

/// The largest size of each class but the last. Each is a copy to compile, so
/// the fine ones are for a kernel whose copies are tuned one by one.
constexpr std::array<int64_t, 2> kCoarseClasses{1, 8};
constexpr std::array<int64_t, 6> kFineClasses{1, 4, 6, 8, 12, 16};

/// All the sizes along one axis of a statement are equal. This is the one of
/// which most is known.
static LinearForm bestKnownSize(StatementOp statement, int axis) {
  Forms sizes{sizesOf(statement.getDest())[axis]};
  for (const Node &node : nodesOf(statement.getSource()))
    if (node.axes[axis] == axis)
      sizes.push_back(sizesOf(node.tile)[axis]);
  return std::ranges::max(sizes, {}, [](const LinearForm &size) {
    return std::tuple(size.asConstant().has_value(),
                      upperBound(size).has_value(), lowerBound(size) > 1);
  });
}

static void resize(StatementBuilder &builder, StatementOp statement,
                   const Forms &sizes) {
  builder.rebuild(statement, {[&](Access &access, const Axes &axes) {
                    for (auto [size, axis] :
                         llvm::zip_equal(access.sizes, axes))
                      if (axis != kContracted)
                        size = sizes[axis];
                  }});
}

static void version(StatementOp statement, ArrayRef<int64_t> classes) {
  MatmulOp matmul = statement.getMatmul();
  if (!matmul || statement.getDest().getType().hasStaticShape())
    return;
  StatementBuilder builder(statement);
  Forms sizes{bestKnownSize(statement, 0), bestKnownSize(statement, 1)};
  auto *open = llvm::find_if(
      sizes, [](const LinearForm &size) { return !upperBound(size); });
  if (open == sizes.end()) {
    resize(builder, statement, sizes);
    statement.erase();
    return;
  }
  LinearForm size = *open;
  int64_t least = 1;
  for (int64_t most : classes) {
    builder.when(builder.createOrFold<arith::AndIOp>(
                     builder.atMost(least, size), builder.atMost(size, most)),
                 [&] {
                   *open = builder.max(builder.min(size, most), least);
                   resize(builder, statement, sizes);
                 });
    least = most + 1;
  }
  builder.when(builder.atMost(least, size), [&] {
    *open = builder.max(size, least);
    resize(builder, statement, sizes);
  });
  if (lowerBound(size) < least)
    emitRemark(matmul.getLoc())
        << "the matmul has a plan for each class of its run-time size";
  statement.erase();
}

namespace {
struct VersionMatmuls : ChoosingPass<impl::VersionMatmulsBase<VersionMatmuls>> {
  using ChoosingPass::ChoosingPass;

  void runOnOperation() override {
    ArrayRef<int64_t> classes = kCoarseClasses;
    if (readChoices().tellsMatmulsApart())
      classes = kFineClasses;
    for (StatementOp statement : collect<StatementOp>(getOperation()))
      version(statement, classes);
  }
};
} // namespace

std::unique_ptr<Pass> createVersionMatmuls(Survey *survey) {
  return std::make_unique<VersionMatmuls>(survey);
}

} // namespace fractile
