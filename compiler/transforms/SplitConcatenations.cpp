//===- SplitConcatenations.cpp - Reads the parts where they are -----------===//
//
// Needs statements. Where some statements fill a local buffer part by part, and
// one reads it, that one is cut into the same parts, and each takes in its
// writer. So a concatenation, or a stack that is reshaped, is never stored.
//
//   t[:64] = a; t[64:] = b            out[:64] = a * c[:64]
//   out = t * c                 ->    out[64:] = b * c[64:]
//
// Cut along K, a product becomes a sum of products.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/transforms/Forwarding.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_SPLITCONCATENATIONS
#include "compiler/transforms/Passes.h.inc"

/// Each part is a copy of the reader's code.
constexpr size_t kMostParts = 8;
/// A smaller buffer stays in the cache, so a product gains nothing.
constexpr double kLeastOperand = 1 << 12;

namespace {
class Concatenation : StatementBuilder {
public:
  explicit Concatenation(AllocOp buffer)
      : StatementBuilder(buffer), buffer(buffer), sizes(sizesOf(buffer)) {}

  bool match() {
    return findUsers() && findParts() && findReading() && isWorthIt();
  }

  void split() {
    setInsertionPoint(reader);
    setLoc(reader.getLoc());
    MatmulOp matmul = reader.getMatmul();
    if (along == kContracted) {
      Type type = sumTypeOf(matmul);
      Value sums = alloc(sizesOf(matmul), type);
      Value total;
      for (StatementOp writer : writers) {
        if (total)
          assign(total, sums, reader);
        Value product = partOf(matmul, writer);
        product.setType(typeOf(product).clone(type));
        total =
            !total
                ? product
                : map({sums, product}, sizesOf(sums), type, [&](ValueRange x) {
                    return ApplyOp::create(*this, type, Function::Add,
                                           /*is_unsigned=*/false, x);
                  });
      }
      matmul.replaceAllUsesWith(
          rounded(total, matmul.getType().getElementType()));
      repair(reader);
    } else {
      for (StatementOp writer : writers) {
        Value dest = partOf(reader.getDest(), writer);
        assign(partOf(reader.getSource(), writer), dest, reader);
      }
      reader.erase();
    }
    mlir::emitRemark(buffer.getLoc())
        << "the " << writers.size()
        << " parts of a tile are read where they are, so it is not stored";
    for (StatementOp writer : writers)
      writer.erase();
    eraseIfUnused(buffer);
  }

private:
  bool findUsers() {
    for (Operation *user : usersOf(buffer)) {
      auto statement = dyn_cast<StatementOp>(user->getParentOp());
      if (!statement)
        return false;
      if (user == statement.getMove() && rootOf(statement.getDest()) == buffer)
        writers.push_back(statement);
      else if (std::exchange(reader, statement))
        return false;
    }
    if (!reader || writers.size() < 2 || writers.size() > kMostParts ||
        buffer.getResultNumber() || rootOf(reader.getDest()) == buffer)
      return false;
    Type type = buffer.getType().getElementType();
    bool onlyCopies = reader.getSource() == buffer.getResult() &&
                      reader.getDest().getType().getElementType() == type;
    return llvm::all_of(writers, [&](StatementOp writer) {
      return writer->getBlock() == reader->getBlock() &&
             writer->isBeforeInBlock(reader) && canWait(writer, reader) &&
             (writer.isElementwise() || onlyCopies) &&
             writer.getSource().getType().getElementType() == type &&
             llvm::none_of(leavesOf(writer.getSource()), [&](const Node &leaf) {
               return rootOf(leaf.tile) == buffer;
             });
    });
  }

  /// The parts follow each other along one axis, and are whole on the others.
  bool findParts() {
    std::ranges::sort(writers, [](StatementOp a, StatementOp b) {
      return a->isBeforeInBlock(b);
    });
    Access first = Access::of(writers.front().getDest());
    if (first.rank() != sizes.size())
      return false;
    axis = llvm::mismatch(first.sizes, sizes).first - first.sizes.begin();
    LinearForm end = 0;
    return axis < sizes.size() &&
           llvm::all_of(
               writers,
               [&](StatementOp writer) {
                 Access own = Access::of(writer.getDest());
                 if (own.rank() != sizes.size())
                   return false;
                 Access expected = Access::of(buffer);
                 expected.slice(axis, end, own.sizes[axis]);
                 end += own.sizes[axis];
                 return own == expected;
               }) &&
           end == sizes[axis];
  }

  /// The reader takes all of that axis, perhaps as a reshape joins it with the
  /// one before.
  bool findReading() {
    SmallVector<Node, 4> own = leavesOf(reader.getSource());
    llvm::erase_if(
        own, [&](const Node &leaf) { return rootOf(leaf.tile) != buffer; });
    if (own.size() != 1 || picks(reader.getSource()))
      return false;
    read = Access::of(own.front().tile);
    unsigned rootAxis = axis;
    if (read.root != buffer) {
      auto reshape = read.root.getDefiningOp<ReshapeOp>();
      period = sizes[axis].asConstant().value_or(0);
      if (!reshape || reshape.getSource() != buffer.getResult() || axis == 0 ||
          std::cmp_not_equal(period, writers.size()) ||
          llvm::any_of(writers, [&](StatementOp writer) {
            return sizesOf(writer.getDest())[axis] != 1;
          }))
        return false;
      Forms joined = sizes;
      joined[--rootAxis] = sizes[axis - 1] * period;
      joined.erase(joined.begin() + axis);
      if (sizesOf(reshape) != joined)
        return false;
    }
    const auto &[offset, walk] = read.coordinates[rootAxis];
    if (offset != 0 || walk.step != 1 ||
        read.sizes[walk.axis] != sizesOf(read.root)[rootAxis])
      return false;
    along = own.front().axes[walk.axis];
    MatmulOp matmul = reader.getMatmul();
    if (along == kContracted)
      return matmul && !sumTypeOf(matmul).isInteger();
    ComputedOpInterface core = reader.getCore();
    return !core || core.findInputAlong(along);
  }

  bool isWorthIt() {
    double elements = 1;
    for (auto [own, size] : llvm::enumerate(read.sizes)) {
      // A broadcast would compute the parts many times.
      if (!read.rootAxisOf(own) && size != 1 &&
          llvm::any_of(writers, [](StatementOp writer) {
            return isComputed(writer.getSource());
          }))
        return false;
      elements *= read.rootAxisOf(own) ? guessSize<double>(size) : 1;
    }
    if (reader.getMatmul())
      return elements >= kLeastOperand && !readsUnfolded(reader.getSource());
    // Narrow parts would leave the reader's vectors half empty.
    return !isComputed(reader.getSource()) || axis + 1 < sizes.size() ||
           period > 1 || llvm::none_of(writers, [&](StatementOp writer) {
             return provablyAtMost(sizesOf(writer.getDest())[axis], 7);
           });
  }

  /// One part of a tile in the reader's tree.
  Value partOf(Value tile, StatementOp writer) {
    Access written = Access::of(writer.getDest());
    Span span{written.coordinates[axis].offset,
              written.sizes[period > 1 ? axis - 1 : axis]};
    return rebuild(tile, {[&](Access &access, const Axes &axes) {
                     bool isRead = access.root == read.root;
                     Access whole = access;
                     for (auto [own, its] : llvm::enumerate(axes))
                       if (its == along)
                         access.slice(own, span.offset, span.size, period);
                     if (!isRead)
                       return;
                     whole.sizes = access.sizes;
                     if (period > 1)
                       whole.coordinates.insert(
                           whole.coordinates.begin() + axis, {0, {}});
                     access = Access::of(seen(writer, whole));
                   }});
  }

  /// What a writer stores, through a view of its part.
  Value seen(StatementOp writer, const Access &part) {
    Value values =
        rebuild(writer.getSource(), {[&](Access &access, const Axes &) {
                  if (writer.isElementwise())
                    access = seenThrough(access, part);
                }});
    return asStored(*this, values, buffer.getType().getElementType());
  }

  AllocOp buffer;
  Forms sizes;
  SmallVector<StatementOp> writers;
  StatementOp reader;
  Access read;
  /// The buffer's axis of parts, and the reader's.
  unsigned axis = 0;
  int along = 0;
  /// Above 1, the reader sees the parts woven together.
  int64_t period = 1;
};
} // namespace

namespace {
struct SplitConcatenations
    : impl::SplitConcatenationsBase<SplitConcatenations> {
  void runOnOperation() override {
    // An outer concatenation first, whose parts then read the inner ones.
    SmallVector<AllocOp> buffers = collect<AllocOp>(getOperation());
    for (AllocOp buffer : llvm::reverse(buffers))
      if (Concatenation concatenation(buffer); concatenation.match())
        concatenation.split();
  }
};
} // namespace

} // namespace fractile
