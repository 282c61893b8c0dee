//===- LinearForm.cpp - Indices as sums -----------------------------------===//

#include "compiler/analysis/LinearForm.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace fractile {

bool isDefinedBefore(Value a, Value b) {
  if (a.getParentBlock() != b.getParentBlock())
    return a.getParentRegion()->isProperAncestor(b.getParentRegion());
  auto argumentA = dyn_cast<BlockArgument>(a);
  auto argumentB = dyn_cast<BlockArgument>(b);
  if (argumentA && argumentB)
    return argumentA.getArgNumber() < argumentB.getArgNumber();
  if (argumentA || argumentB)
    return static_cast<bool>(argumentA);
  if (a.getDefiningOp() == b.getDefiningOp())
    return cast<OpResult>(a).getResultNumber() <
           cast<OpResult>(b).getResultNumber();
  return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
}

using Seen = llvm::SmallDenseMap<Value, LinearForm, 4>;

static LinearForm decompose(Value value, Seen &seen) {
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast_if_present<arith::ConstantOp>(op))
    return cast<IntegerAttr>(constant.getValue()).getInt();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return LinearForm::ofAtom(value);
  if (auto found = seen.find(value); found != seen.end())
    return found->second;

  LinearForm a = decompose(op->getOperand(0), seen);
  LinearForm b = decompose(op->getOperand(1), seen);
  LinearForm form = LinearForm::ofAtom(value);
  if (isa<arith::AddIOp>(op))
    form = a + b;
  else if (isa<arith::SubIOp>(op))
    form = a - b;
  else if (b.asConstant())
    form = a * b.constantTerm();
  else if (a.asConstant())
    form = b * a.constantTerm();
  return seen[value] = form;
}

LinearForm LinearForm::of(OpFoldResult index) {
  if (auto attr = dyn_cast<Attribute>(index))
    return cast<IntegerAttr>(attr).getInt();
  Seen seen;
  return decompose(cast<Value>(index), seen);
}

LinearForm LinearForm::ofAtom(Value atom) {
  LinearForm form;
  form.sum.push_back({atom, 1});
  return form;
}

std::optional<int64_t> LinearForm::asConstant() const {
  return sum.empty() ? std::optional(offset) : std::nullopt;
}

int64_t LinearForm::factorOf(Value atom) const {
  for (const Term &term : sum)
    if (term.atom == atom)
      return term.factor;
  return 0;
}

bool LinearForm::isInvariantIn(Operation *op) const {
  return llvm::none_of(sum,
                       [&](Term term) { return isDefinedIn(term.atom, op); });
}

LinearForm LinearForm::substitute(Value atom, const LinearForm &value) const {
  LinearForm rest = *this;
  llvm::erase_if(rest.sum, [&](const Term &term) { return term.atom == atom; });
  return rest + value * factorOf(atom);
}

std::pair<LinearForm, LinearForm> LinearForm::split(int64_t divisor) const {
  LinearForm quotient = llvm::divideFloorSigned(offset, divisor);
  LinearForm rest = llvm::mod(offset, divisor);
  for (const Term &term : sum)
    if (term.factor % divisor == 0)
      quotient.sum.push_back({term.atom, term.factor / divisor});
    else
      rest.sum.push_back(term);
  quotient.wrapped = rest.wrapped = wrapped;
  return {quotient, rest};
}

LinearForm operator+(const LinearForm &a, const LinearForm &b) {
  LinearForm result = a;
  result.wrapped |= b.wrapped;
  result.wrapped |= __builtin_add_overflow(a.offset, b.offset, &result.offset);
  for (const LinearForm::Term &term : b.sum) {
    auto *at = llvm::find_if(result.sum, [&](const LinearForm::Term &other) {
      return other.atom == term.atom || isDefinedBefore(term.atom, other.atom);
    });
    if (at == result.sum.end() || at->atom != term.atom) {
      result.sum.insert(at, term);
      continue;
    }
    result.wrapped |=
        __builtin_add_overflow(at->factor, term.factor, &at->factor);
    if (at->factor == 0)
      result.sum.erase(at);
  }
  return result;
}

LinearForm operator*(const LinearForm &a, int64_t factor) {
  if (factor == 0)
    return 0;
  LinearForm result = a;
  result.wrapped |= __builtin_mul_overflow(a.offset, factor, &result.offset);
  for (LinearForm::Term &term : result.sum)
    result.wrapped |= __builtin_mul_overflow(term.factor, factor, &term.factor);
  return result;
}

} // namespace fractile
