//===- Bounds.cpp - What can be proved about an index ---------------------===//

#include "compiler/analysis/Bounds.h"

#include "dialect/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;

namespace fractile {

using Bound = std::optional<int64_t>;

static LinearForm operandOf(Operation *op, unsigned number) {
  return LinearForm::of(op->getOperand(number));
}

namespace {

/// Finds a lower bound by eliminating the latest atom in favour of earlier ones
/// until a constant is left. Fuel keeps the case splits from growing
/// exponentially; running out only loses the proof.
class Eliminator {
public:
  Bound lower(const LinearForm &form) {
    if (form.hasWrapped() || --fuel < 0)
      return std::nullopt;
    if (form.terms().empty())
      return form.constantTerm();
    auto [atom, factor] = form.terms().back();
    if (auto argument = dyn_cast<BlockArgument>(atom))
      return eliminateIndex(form, argument, factor > 0);

    Operation *op = atom.getDefiningOp();
    // The upper limit of a size is left out: it would pass for an estimate.
    if (isa<tile::DimOp>(op) && factor > 0)
      return lower(form.substitute(atom, 0));
    if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
      return eliminateChoice(form, op, 0,
                             isa<arith::MinSIOp>(op) != (factor > 0));
    if (isa<arith::SelectOp>(op))
      return eliminateChoice(form, op, 1, /*eitherSuffices=*/false);
    if (isa<arith::FloorDivSIOp, arith::DivUIOp>(op))
      return eliminateQuotient(form, op, factor);
    if (isa<arith::MulIOp>(op))
      return eliminateProduct(form, op, factor > 0);
    return std::nullopt;
  }

  Bound upper(const LinearForm &form) {
    Bound bound = lower(form * -1);
    return bound && *bound != INT64_MIN ? Bound(-*bound) : std::nullopt;
  }

private:
  Bound eliminateIndex(const LinearForm &form, BlockArgument index,
                       bool wantsLeast) {
    auto with = [&](const LinearForm &least, const LinearForm &most) {
      return lower(form.substitute(index, wantsLeast ? least : most));
    };
    Operation *owner = index.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner);
        loop && index == loop.getInductionVar())
      return with(operandOf(owner, 0), operandOf(owner, 1) - 1);
    auto loop = dyn_cast<tile::LoopOpInterface>(owner);
    if (!loop)
      return std::nullopt;
    auto [limit, includesLimit, after] = loop.getLimits(index.getArgNumber());
    return with(after ? LinearForm::ofAtom(after) + 1 : 0,
                LinearForm::of(limit) - (includesLimit ? 0 : 1));
  }

  /// The atom is one of two operands, from number `first`.
  Bound eliminateChoice(const LinearForm &form, Operation *op, unsigned first,
                        bool eitherSuffices) {
    // The second is often a constant, whose case must not run out of fuel.
    Bound a =
        lower(form.substitute(op->getResult(0), operandOf(op, first + 1)));
    if (!a && !eitherSuffices)
      return std::nullopt;
    Bound b = lower(form.substitute(op->getResult(0), operandOf(op, first)));
    // An empty optional orders below every number, as no bound should.
    return eitherSuffices ? std::max(a, b) : std::min(a, b);
  }

  Bound eliminateQuotient(const LinearForm &form, Operation *op,
                          int64_t factor) {
    Value atom = op->getResult(0);
    LinearForm dividend = operandOf(op, 0);
    int64_t divisor = operandOf(op, 1).asConstant().value_or(0);
    if (divisor > 0) {
      // divisor * atom lies in [dividend - divisor + 1, dividend].
      LinearForm multiple = factor > 0 ? dividend - (divisor - 1) : dividend;
      Bound scaled =
          lower(form.substitute(atom, 0) * divisor + multiple * factor);
      return scaled ? Bound(llvm::divideCeilSigned(*scaled, divisor)) : scaled;
    }
    if (lower(dividend) >= 0 && lower(operandOf(op, 1)) >= 0)
      return lower(form.substitute(atom, factor > 0 ? 0 : dividend));
    Bound magnitude = largest(dividend);
    if (!magnitude)
      return std::nullopt;
    return lower(form.substitute(atom, factor > 0 ? -*magnitude : *magnitude));
  }

  Bound eliminateProduct(const LinearForm &form, Operation *op,
                         bool wantsLeast) {
    LinearForm a = operandOf(op, 0);
    LinearForm b = operandOf(op, 1);
    Bound leastA = lower(a);
    Bound leastB = lower(b);
    if (int64_t least = 0;
        wantsLeast && leastA >= 0 && leastB >= 0 &&
        !llvm::MulOverflow(leastA.value_or(0), leastB.value_or(0), least))
      return lower(form.substitute(op->getResult(0), least));
    std::array boundsOfB{leastB, upper(b)};
    SmallVector<int64_t, 4> corners;
    for (Bound x : {leastA, upper(a)})
      for (Bound y : boundsOfB)
        if (!x || !y || llvm::MulOverflow(*x, *y, corners.emplace_back()))
          return std::nullopt;
    auto [least, most] = std::ranges::minmax(corners);
    return lower(form.substitute(op->getResult(0), wantsLeast ? least : most));
  }

  Bound largest(const LinearForm &form) {
    Bound above = upper(form);
    Bound below = upper(form * -1);
    return above && below ? std::max(above, below) : std::nullopt;
  }

  int fuel = 400;
};

} // namespace

Bound lowerBound(const LinearForm &form) { return Eliminator().lower(form); }

Bound upperBound(const LinearForm &form) { return Eliminator().upper(form); }

bool provablyAtMost(const LinearForm &a, const LinearForm &b) {
  return lowerBound(b - a) >= 0;
}

static int64_t knownDivisor(const LinearForm &form, int depth) {
  if (form.hasWrapped())
    return 1;
  int64_t divisor = std::abs(form.constantTerm());
  for (auto [atom, factor] : form.terms()) {
    Operation *op = atom.getDefiningOp();
    int64_t ofAtom = 1;
    if (depth > 0 && isa_and_present<arith::MinSIOp, arith::MaxSIOp>(op))
      ofAtom = std::gcd(knownDivisor(operandOf(op, 0), depth - 1),
                        knownDivisor(operandOf(op, 1), depth - 1));
    int64_t ofTerm = 0;
    divisor = std::gcd(
        divisor, llvm::MulOverflow(factor, ofAtom, ofTerm) ? factor : ofTerm);
  }
  return divisor;
}

int64_t knownDivisor(const LinearForm &form) { return knownDivisor(form, 6); }

LinearForm whenPositive(const LinearForm &size) {
  if (size.terms().size() != 1)
    return size;
  Value atom = size.terms().front().atom;
  auto max = atom.getDefiningOp<arith::MaxSIOp>();
  if (!max || size.factorOf(atom) < 0)
    return size;
  for (unsigned number : {0, 1})
    if (provablyAtMost(size.substitute(atom, operandOf(max, number)), 0))
      return size.substitute(atom, operandOf(max, 1 - number));
  return size;
}

SmallVector<LinearForm, 2> minimumOperands(const LinearForm &form) {
  constexpr size_t most = 8;
  SmallVector<LinearForm, 2> operands{form};
  for (size_t i = 0; i < operands.size() && operands.size() < most;) {
    LinearForm current = operands[i];
    const auto *term = llvm::find_if(current.terms(), [](LinearForm::Term t) {
      return t.factor > 0 && t.atom.getDefiningOp<arith::MinSIOp>();
    });
    if (term == current.terms().end()) {
      ++i;
      continue;
    }
    Operation *min = term->atom.getDefiningOp();
    operands[i] = current.substitute(term->atom, operandOf(min, 0));
    operands.push_back(current.substitute(term->atom, operandOf(min, 1)));
  }
  return operands;
}

} // namespace fractile
