//===- IndexBuilder.cpp - Builds index arithmetic and loops ---------------===//

#include "compiler/builders/IndexBuilder.h"

#include "compiler/analysis/Bounds.h"
#include "dialect/tile/Tile.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace fractile {

IndexBuilder::IndexBuilder(Operation *op)
    : ImplicitLocOpBuilder(op->getLoc(), op),
      entry(&op->getParentOfType<FunctionOpInterface>().front()) {
  if (auto statement = dyn_cast<tile::StatementOp>(op->getParentOp()))
    setInsertionPoint(statement);
}

Value IndexBuilder::constant(TypedAttr attr) {
  Value &known = constants[attr];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    known = arith::ConstantOp::create(*this, attr);
  }
  return known;
}

Value IndexBuilder::shared(const Key &key, function_ref<Value()> make) {
  if (Value known = built.lookup(key))
    return known;
  Value a = std::get<1>(key);
  Value b = std::get<2>(key);
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(b && isDefinedBefore(a, b) ? b : a);
  Value result = make();
  built[key] = result;
  return result;
}

Value IndexBuilder::value(const LinearForm &form) {
  auto number = [&](int64_t n) { return constant(getIndexAttr(n)); };
  Value sum;
  for (auto [atom, factor] : form.terms()) {
    Value term =
        factor == 1 ? atom : binary<arith::MulIOp>(atom, number(factor));
    sum = sum ? binary<arith::AddIOp>(sum, term) : term;
  }
  if (!sum)
    return number(form.constantTerm());
  if (form.constantTerm() == 0)
    return sum;
  return binary<arith::AddIOp>(sum, number(form.constantTerm()));
}

OpFoldResult IndexBuilder::mixed(const LinearForm &form) {
  if (form.asConstant())
    return getIndexAttr(form.constantTerm());
  return value(form);
}

LinearForm IndexBuilder::min(const LinearForm &a, const LinearForm &b) {
  if (provablyAtMost(a, b))
    return a;
  if (provablyAtMost(b, a))
    return b;
  return LinearForm::ofAtom(binary<arith::MinSIOp>(value(a), value(b)));
}

LinearForm IndexBuilder::max(const LinearForm &a, const LinearForm &b) {
  if (provablyAtMost(b, a))
    return a;
  if (provablyAtMost(a, b))
    return b;
  return LinearForm::ofAtom(binary<arith::MaxSIOp>(value(a), value(b)));
}

LinearForm IndexBuilder::multiply(const LinearForm &a, const LinearForm &b) {
  if (b.asConstant())
    return a * b.constantTerm();
  // Term by term, so that forms which differ by a constant share products.
  LinearForm product = b * a.constantTerm();
  for (auto [atom, factor] : a.terms()) {
    product += LinearForm::ofAtom(atom) * factor * b.constantTerm();
    for (auto [other, otherFactor] : b.terms())
      product += LinearForm::ofAtom(binary<arith::MulIOp>(atom, other)) *
                 factor * otherFactor;
  }
  return product;
}

LinearForm IndexBuilder::divide(const LinearForm &a, const LinearForm &b) {
  LinearForm whole;
  LinearForm rest = a;
  if (b.asConstant()) {
    int64_t divisor = b.constantTerm();
    auto [quotient, remainder] = a.split(divisor);
    if (lowerBound(remainder) >= 0) {
      whole = quotient;
      rest = remainder;
    }
    std::optional<int64_t> most = upperBound(rest);
    int64_t least = std::max<int64_t>(lowerBound(rest).value_or(0), 0);
    if (most && least / divisor == *most / divisor)
      return whole + least / divisor;
  }
  return whole +
         LinearForm::ofAtom(binary<arith::DivUIOp>(value(rest), value(b)));
}

LinearForm IndexBuilder::ceilDivide(const LinearForm &a, const LinearForm &b) {
  return divide(a + b - 1, b);
}

Span IndexBuilder::between(const LinearForm &low, const LinearForm &high,
                           int64_t step, const LinearForm &count) {
  auto firstFrom = [&](const LinearForm &limit) {
    return min(ceilDivide(max(limit, 0), step), count);
  };
  LinearForm first = firstFrom(low);
  return {first, firstFrom(high) - first};
}

Value IndexBuilder::atMost(const LinearForm &a, const LinearForm &b) {
  if (provablyAtMost(a, b))
    return constant(getBoolAttr(true));
  if (provablyAtMost(b + 1, a))
    return constant(getBoolAttr(false));
  Value lhs = value(a);
  Value rhs = value(b);
  return shared<arith::CmpIOp>(lhs, rhs, 0, [&] {
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::sle, lhs, rhs);
  });
}

void IndexBuilder::loop(const LinearForm &count,
                        function_ref<void(const LinearForm &)> body) {
  if (provablyAtMost(count, 1)) {
    when(atMost(1, count), [&] { body(0); });
    return;
  }
  auto op = tile::LoopOp::create(*this, value(count));
  InsertionGuard guard(*this);
  setInsertionPoint(op.getBody()->getTerminator());
  body(LinearForm::ofAtom(op.getIndex()));
}

void IndexBuilder::when(Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_Zero()))
    return;
  InsertionGuard guard(*this);
  if (!matchPattern(condition, m_One()))
    setInsertionPoint(scf::IfOp::create(*this, condition).thenYield());
  body();
}

void IndexBuilder::forEachBlock(
    const LinearForm &size, const LinearForm &step,
    function_ref<void(const LinearForm &, const LinearForm &)> body) {
  if (provablyAtMost(size, step)) {
    body(0, size);
    return;
  }
  loop(ceilDivide(size, step), [&](const LinearForm &number) {
    LinearForm offset = multiply(number, step);
    body(offset, min(step, size - offset));
  });
}

} // namespace fractile
