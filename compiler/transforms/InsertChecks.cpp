//===- InsertChecks.cpp - Checks what cannot be proved --------------------===//
//
// Guarantees that every view is in bounds, sizes that must agree do, and
// nothing divides by zero, so that later passes may assume all three.
//
//   %v = tile.view %a[%i] [] ...   ->   %ok = arith.cmpi sle, %i, %last
//                                       tile.check index %ok, "..."(%i, %size)
//                                       %v = tile.view %a[%i] [] ...
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/IndexRanges.h"
#include "compiler/builders/CheckBuilder.h"
#include "compiler/transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_INSERTCHECKS
#include "compiler/transforms/Passes.h.inc"

namespace {

class Checker : CheckBuilder {
public:
  using CheckBuilder::CheckBuilder;

  void check(ViewOp view) {
    Forms sizes = checkSizes(view);
    if (view.getSource().getDefiningOp<IotaOp>())
      return;
    Forms limits = sizesOf(view.getSource());
    for (auto [axis, offset] : llvm::enumerate(view.getMixedOffsets())) {
      Walk walk = view.getWalk(axis);
      LinearForm size = walk.moves() ? whenPositive(sizes[walk.axis]) : 1;
      LinearForm first = LinearForm::of(offset);
      // No axis is longer than `kMaxElements`, so a view of more steps than
      // this is out of range already, and the product cannot overflow.
      int64_t mostSteps =
          kMaxElements / std::max<int64_t>(std::abs(walk.step), 1) + 1;
      LinearForm last = first + min(size - 1, mostSteps) * walk.step;
      LinearForm low = walk.step < 0 ? last : first;
      LinearForm high = walk.step < 0 ? first : last;
      Value empty = atMost(size, 0);
      StringRef message = "index {0} is out of range for an axis of size {1}";
      require(Fault::Index, either(empty, atMost(0, low)), message,
              {low, limits[axis]});
      require(Fault::Index,
              either(empty, atMost(high + 1, whenPositive(limits[axis]))),
              message, {high, limits[axis]});
    }
  }

  void check(MatmulOp matmul) {
    Forms lhs = sizesOf(matmul.getLhs());
    Forms rhs = sizesOf(matmul.getRhs());
    size_t rank = lhs.size();
    requireEqual(lhs[rank - 1], rhs[rank - 2],
                 "matmul of {0} columns by {1} rows; they must be equal");
    for (size_t axis = 0; axis + 2 < rank; ++axis)
      requireEqual(lhs[axis], rhs[axis],
                   "matmul of batches of {0} and {1}; they must be equal");
  }

  void check(MoveOp move) {
    for (auto [from, to] :
         llvm::zip_equal(sizesOf(move.getSource()), sizesOf(move.getDest())))
      requireEqual(from, to,
                   "cannot write an axis of size {0} into one of size {1}; "
                   "only a compile-time size of 1 broadcasts");
  }

  void check(MapOp map) {
    Forms sizes = checkSizes(map);
    for (Value input : map.getInputs())
      for (auto [size, own] : llvm::zip_first(sizes, sizesOf(input)))
        requireEqual(own, size,
                     "the operands have sizes {0} and {1} on one axis; only a "
                     "compile-time size of 1 broadcasts");
  }

  void check(ReshapeOp reshape) {
    requireEqual(elementsOf(sizesOf(reshape.getSource())),
                 elementsOf(checkSizes(reshape)),
                 "cannot reshape {0} elements into {1}");
  }

  void check(UnfoldOp unfold) {
    for (auto [axis, size] : llvm::enumerate(checkSizes(unfold))) {
      Forms counts;
      for (const auto &[walk, count] : digitsOf(unfold, axis)) {
        checkSize(count);
        checkProduct(count, walk.step);
        counts.push_back(count);
      }
      requireEqual(elementsOf(counts), size,
                   "digits that count to {0} cannot number an axis of {1}");
    }
  }

  void check(ReduceOp reduce) {
    if (reduce.needsElements())
      for (int64_t axis : reduce.getAxes())
        require(Fault::Shape, atMost(1, sizesOf(reduce.getSource())[axis]),
                "an empty axis has no least or greatest element", {});
  }

  /// For a sum or a product that `IndexRanges` cannot bound.
  void checkRange(Operation *op) {
    if (isa<arith::MulIOp>(op)) {
      checkProduct(LinearForm::of(op->getOperand(0)),
                   LinearForm::of(op->getOperand(1)));
      return;
    }
    LinearForm form = LinearForm::of(op->getResult(0));
    require(Fault::Index, atMost(max(form, form * -1), kMaxElements),
            "the sum {0} is too large for an index", form);
  }

  void check(AllocOp alloc) { checkSizes(alloc); }

  void check(arith::FloorDivSIOp division) {
    LinearForm divisor = LinearForm::of(division.getRhs());
    require(Fault::Index, either(atMost(1, divisor), atMost(divisor, -1)),
            "an index is divided by zero", {});
  }

  void check(arith::DivUIOp division) {
    require(Fault::Index, atMost(0, LinearForm::of(division.getLhs())),
            "a negative index is divided as unsigned", {});
    require(Fault::Index, atMost(1, LinearForm::of(division.getRhs())),
            "an unsigned divisor is not positive", {});
  }

private:
  void checkProduct(const LinearForm &a, const LinearForm &b) {
    require(
        Fault::Index,
        atMost(max(a, a * -1), divide(kMaxElements, max(max(b, b * -1), 1))),
        "the product of {0} and {1} is too large for an index", {a, b});
  }

  LinearForm elementsOf(const Forms &sizes) {
    LinearForm elements = 1;
    for (const LinearForm &size : sizes) {
      checkProduct(elements, size);
      elements = multiply(elements, size);
    }
    return elements;
  }

  void checkSize(const LinearForm &size) {
    require(Fault::Shape, atMost(0, size), "the size {0} is negative", size);
  }

  Forms checkSizes(Value tile) {
    Forms sizes = sizesOf(tile);
    for (const LinearForm &size : sizes)
      checkSize(size);
    return sizes;
  }

  Value either(Value a, Value b) { return createOrFold<arith::OrIOp>(a, b); }
};

} // namespace

namespace {
struct InsertChecks : impl::InsertChecksBase<InsertChecks> {
  void runOnOperation() override {
    IndexRanges ranges;
    DenseSet<Operation *> unbounded;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (ranges.add(op).needsCheck)
        unbounded.insert(op);
    });
    for (Operation *op : collect<Operation *>(getOperation())) {
      if (unbounded.contains(op))
        Checker(op).checkRange(op);
      TypeSwitch<Operation *>(op)
          .Case<ViewOp, ReshapeOp, UnfoldOp, MatmulOp, MoveOp, MapOp, ReduceOp,
                AllocOp, arith::FloorDivSIOp, arith::DivUIOp>(
              [](auto checked) { Checker(checked).check(checked); });
    }
  }
};
} // namespace

} // namespace fractile
