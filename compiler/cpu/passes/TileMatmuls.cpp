//===- TileMatmuls.cpp - Cuts matmuls into cache blocks -------------------===//
//
// Needs planned statements. Guarantees that no `tile.matmul` is left.
//
//   for each block of N:
//     for each block of K:
//       for each strip of M:
//         cpu.tile.mma a[strip, k], b[k, n] into sums[strip, n]
//         after the last block of K: out[strip, n] = epilogue(sums[strip, n])
//
// The sums are the destination itself if that is plain, of 32 bits, and there
// is no epilogue. Otherwise they are a local buffer, so they never lose
// precision.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cpu/matmul/Packs.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

#define GEN_PASS_DEF_TILEMATMULS
#include "compiler/cpu/Passes.h.inc"

/// The most bytes that the sums of one thread take while they wait for the
/// next block of K.
constexpr int64_t kMostPartialBytes = 2 << 20;

namespace {

class Tiler : StatementBuilder {
public:
  Tiler(StatementOp statement, MatmulOp matmul)
      : StatementBuilder(statement), statement(statement), matmul(matmul),
        plan(planOf(matmul)), m(sizesOf(statement.getDest())[0]),
        k(sizesOf(matmul.getLhs())[1]), n(sizesOf(statement.getDest())[1]) {
    ensure(matmul.getType().getRank() == 2, "a planned matmul has two axes");
    setLoc(matmul.getLoc());
  }

  void tile() {
    // A band is the rows whose sums exist at once.
    LinearForm bandHeight = m;
    if (!sumsInDestination()) {
      int64_t rows = plan.getMc();
      if (keepsPartialSums()) {
        int64_t most = kMostPartialBytes / 4 / plan.getNc() / rows + 1;
        rows *= std::min(most, upperBound(ceilDivide(m, rows)).value_or(most));
        bandHeight = evenStep(m, rows, plan.getMc());
      }
      buffer = allocRows(*this, std::max(rows, plan.getMc()), plan.getNc(),
                         sumTypeOf(matmul));
    }
    forEachBlock(n, evenStep(n, plan.getNc(), plan.getNr()),
                 [&](const LinearForm &left, const LinearForm &width) {
                   forEachBlock(
                       m, bandHeight,
                       [&](const LinearForm &top, const LinearForm &height) {
                         multiplyBand({top, height}, {left, width});
                       });
                 });
  }

private:
  bool sumsInDestination() {
    Access dest = Access::of(statement.getDest());
    return statement.getSource() == matmul.getResult() &&
           matmul.getType().getElementType() == sumTypeOf(matmul) &&
           dest.elementType() == sumTypeOf(matmul) && !dest.isUnfolded() &&
           !dest.layoutAlong(1).isBlocked() &&
           (plan.getScheme() == Scheme::Dot ||
            dest.runAlong(1) == Access::kUnbroken);
  }

  bool keepsPartialSums() { return !provablyAtMost(k, plan.getKc()); }

  /// A multiple of `unit`, at most `most`, that cuts `size` into even blocks.
  LinearForm evenStep(const LinearForm &size, int64_t most, int64_t unit) {
    if (provablyAtMost(size, most) || most <= unit)
      return std::max(most, unit);
    LinearForm units = max(ceilDivide(size, unit), 1);
    return ceilDivide(units, ceilDivide(units, most / unit)) * unit;
  }

  void multiplyBand(const Span &band, const Span &columns) {
    // An empty K still has one block, which stores the zeros.
    LinearForm blocks = max(ceilDivide(k, plan.getKc()), 1);
    loop(blocks, [&](const LinearForm &block) {
      LinearForm start = block * plan.getKc();
      Span depth{start, min(plan.getKc(), k - start)};
      Value rhs = slice(matmul.getRhs(), {depth, columns});
      bool needsStrips = buffer || plan.getLhs() != Packing::InPlace ||
                         plan.getPrefetch() ||
                         plan.getScheme() == Scheme::Scaled;
      forEachBlock(
          band.size, needsStrips ? plan.getMc() : band.size,
          [&](const LinearForm &row, const LinearForm &height) {
            Span rows{band.offset + row, height};
            Value sums =
                buffer ? slice(buffer, {{keepsPartialSums() ? row : 0, height},
                                        {0, columns.size}})
                       : slice(statement.getDest(), {rows, columns});
            Value lhs = slice(matmul.getLhs(), {rows, depth});
            SmallVector<Value> upcoming;
            if (plan.getPrefetch()) {
              addNextStrip(upcoming, lhs, plan.getKc());
              // A buffer of one strip is in the cache already.
              if (!buffer || keepsPartialSums())
                addNextStrip(upcoming, sums, plan.getNc());
              // Until the last block of K, the first strip stands in for this
              // one.
              if (buffer)
                addEpilogue(upcoming,
                            multiply(rows.offset, max(block - blocks + 2, 0)),
                            columns.offset);
            }
            MmaOp::create(*this, lhs, rhs, sums, atMost(1, block), nullptr,
                          upcoming, plan);
            if (buffer)
              when(atMost(blocks - 1, block),
                   [&] { finish(sums, rows, columns); });
          });
    });
  }

  /// Adds the memory that will follow `strip`.
  void addNextStrip(SmallVectorImpl<Value> &upcoming, Value strip,
                    int64_t width) {
    for (const Node &leaf : leavesOf(strip))
      addUpcoming(upcoming, Access::of(leaf.tile), {plan.getMc(), plan.getMc()},
                  {0, width});
  }

  /// Adds the memory that the epilogue of a strip will read and write.
  void addEpilogue(SmallVectorImpl<Value> &upcoming, const LinearForm &top,
                   const LinearForm &left) {
    SmallVector<Node, 4> nodes = leavesOf(statement.getSource());
    nodes.push_back({statement.getDest(), {}});
    SmallVector<Access, 2> seen;
    for (const Node &node : nodes)
      if (Access access = Access::of(node.tile);
          !node.isContracted() && !llvm::is_contained(seen, access)) {
        seen.push_back(access);
        addUpcoming(upcoming, access, {top, plan.getMc()},
                    {left, plan.getNc()});
      }
  }

  /// A row or a column that is broadcast stays in the cache by itself.
  void addUpcoming(SmallVectorImpl<Value> &upcoming, Access access,
                   const Span &rows, const Span &columns) {
    if (access.isIota() || access.isUnfolded() || access.rank() != 2 ||
        !access.rootAxisOf(0) || !access.rootAxisOf(1))
      return;
    access.slice(0, rows.offset, rows.size);
    access.slice(1, columns.offset, columns.size);
    access.padded = true;
    upcoming.push_back(view(access));
  }

  void finish(Value sums, const Span &rows, const Span &columns) {
    Value dest = slice(statement.getDest(), {rows, columns});
    // The move rounds by itself where it stores the matmul's own type.
    Type type = matmul.getType().getElementType();
    if (statement.getSource() != matmul.getResult() ||
        typeOf(dest).getElementType() != type)
      sums = rounded(sums, type);
    assign(slice(statement.getSource(), {rows, columns}, sums), dest);
  }

  StatementOp statement;
  MatmulOp matmul;
  PlanAttr plan;
  LinearForm m, k, n;
  /// Holds the sums, unless the destination does.
  Value buffer;
};

} // namespace

namespace {
struct TileMatmuls : impl::TileMatmulsBase<TileMatmuls> {
  void runOnOperation() override {
    for (StatementOp statement : collect<StatementOp>(getOperation())) {
      MatmulOp matmul = statement.getMatmul();
      if (!matmul)
        continue;
      if (!planOf(matmul)) {
        matmul.emitOpError("has no plan; run cpu-plan-matmuls first");
        return signalPassFailure();
      }
      Tiler(statement, matmul).tile();
      statement.erase();
    }
  }
};
} // namespace

} // namespace fractile
