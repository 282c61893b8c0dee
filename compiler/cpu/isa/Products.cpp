//===- Products.cpp - How a micro-kernel multiplies -----------------------===//

#include "compiler/cpu/isa/Products.h"

#include "compiler/analysis/Ensure.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace fractile {

using namespace tile;

std::optional<ProductForm> ProductForm::of(const Instruction &instruction,
                                           Type lhs, Type rhs) {
  if (instruction.isInteger() != lhs.isInteger())
    return std::nullopt;
  Builder types(lhs.getContext());
  Type signedByte = types.getI8Type();
  Type unsignedByte = types.getIntegerType(8, /*isSigned=*/false);
  auto both = [&](Type type, bool fits = true) {
    return fits ? std::optional(ProductForm{&instruction, type, type})
                : std::nullopt;
  };
  switch (instruction.factors) {
    // clang-format off
  case Factors::Float: return both(lhs.isF64() ? lhs : types.getF32Type());
  case Factors::BFloat: return both(lhs, lhs.isBF16() && rhs.isBF16());
  case Factors::Words: return both(types.getI32Type());
  case Factors::Pairs: return both(types.getI16Type());
  case Factors::Signed: return both(rhs, rhs == signedByte);
  case Factors::Unsigned: return both(rhs, rhs == unsignedByte);
  case Factors::Bytes: return ProductForm{&instruction, lhs, rhs};
  case Factors::Mixed: break;
    // clang-format on
  }
  return ProductForm{&instruction,
                     rhs == signedByte ? unsignedByte : signedByte, rhs};
}

ProductForm ProductForm::of(cpu::PlanAttr plan, Value lhs, Value rhs,
                            const VectorIsa &isa) {
  const Instruction *named = instructionNamed(plan.getInstruction(), isa);
  std::optional<ProductForm> form =
      named == nullptr ? std::nullopt
                       : of(*named, typeOf(lhs).getElementType(),
                            typeOf(rhs).getElementType());
  ensure(form.has_value(), "a plan's instruction takes its operands");
  return form.value_or(ProductForm{});
}

Type ProductForm::sumType() const {
  Builder types(lhs.getContext());
  if (lhs.isInteger())
    return types.getI32Type();
  return lhs.isF64() ? lhs : types.getF32Type();
}

bool ProductForm::isExact(const llvm::ConstantRange &left,
                          const llvm::ConstantRange &right) const {
  if (instruction->emission == Emission::NarrowSigned)
    return !left.getSignedMin().isMinSignedValue();
  if (instruction->emission != Emission::Narrow)
    return true;
  const llvm::ConstantRange &signs = isSwapped() ? left : right;
  auto most = static_cast<int64_t>(
      (isSwapped() ? right : left).getUnsignedMax().getZExtValue());
  return llvm::isInt<16>(2 * most * signs.getSignedMin().getSExtValue()) &&
         llvm::isInt<16>(2 * most * signs.getSignedMax().getSExtValue());
}

/// The same bits, as other elements.
static Value seenAs(VectorBuilder &builder, Value vector, Type element) {
  int64_t bits =
      widthOf(vector) * getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
  return builder.createOrFold<LLVM::BitcastOp>(
      withWidth(getSignless(element), bits / element.getIntOrFloatBitWidth()),
      vector);
}

static Value callIntrinsic(VectorBuilder &builder, StringRef name, Type result,
                           ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(builder, result,
                                       builder.getStringAttr(name), operands)
      .getResult(0);
}

bool ProductForm::hasNarrowSums(const VectorIsa &isa) const {
  return instruction->emission >= Emission::Narrow && instruction->isIn(isa);
}

Value ProductForm::narrowSums(VectorBuilder &builder, Value left,
                              Value right) const {
  left = seenAs(builder, left, lhs);
  right = seenAs(builder, right, rhs);
  if (instruction->emission == Emission::NarrowSigned) {
    Value zero =
        builder.splatConstant(builder.getI8IntegerAttr(0), widthOf(left));
    auto withSign = [&](Value bytes) -> Value {
      if (instruction->lanes == 8)
        return callIntrinsic(builder, "llvm.x86.avx2.psign.b", bytes.getType(),
                             {bytes, right});
      return arith::SelectOp::create(
          builder,
          arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, right,
                                zero),
          arith::SubIOp::create(builder, zero, bytes), bytes);
    };
    std::tie(left, right) = std::pair{withSign(right), withSign(left)};
  } else if (isSwapped()) {
    std::swap(left, right);
  }
  return callIntrinsic(builder, instruction->intrinsic,
                       withWidth(builder.getI16Type(), widthOf(left) / 2),
                       {left, right});
}

Value ProductForm::widen(VectorBuilder &builder, Value narrow) {
  return callIntrinsic(
      builder, instructionNamed("pmaddwd", builder.isa)->intrinsic,
      withWidth(builder.getI32Type(), widthOf(narrow) / 2),
      {narrow,
       builder.splatConstant(builder.getI16IntegerAttr(1), widthOf(narrow))});
}

/// Member `i` of the group in each lane, in the type of the sums.
static Value memberOf(VectorBuilder &builder, Value words, Type element,
                      int64_t i) {
  int64_t bits = element.getIntOrFloatBitWidth();
  auto number = [&](int64_t value) {
    return builder.splatConstant(
        builder.getI32IntegerAttr(static_cast<int32_t>(value)), widthOf(words));
  };
  Value top =
      builder.createOrFold<arith::ShLIOp>(words, number(32 - bits * (i + 1)));
  if (element.isBF16())
    return seenAs(builder, arith::AndIOp::create(builder, top, number(-65536)),
                  builder.getF32Type());
  return element.isUnsignedInteger()
             ? builder.createOrFold<arith::ShRUIOp>(top, number(32 - bits))
             : builder.createOrFold<arith::ShRSIOp>(top, number(32 - bits));
}

Value ProductForm::imitate(VectorBuilder &builder, Value left, Value right,
                           Value sum) const {
  if (instruction->factors == Factors::Float)
    return vector::FMAOp::create(builder, left, right, sum);
  // Matrices are imitated a vector at a time.
  int64_t side = instruction->hasMatrices() ? 1 : instruction->side;
  // The first factor changes with the upper bit of a lane's number, and the
  // second with the lower.
  auto spread = [&](Value factor, bool isFirst, int64_t step) {
    Value words = seenAs(builder, factor, builder.getI32Type());
    if (side == 1)
      return words;
    return builder.shuffle(
        words, words,
        llvm::map_to_vector(llvm::seq(widthOf(words)), [&](int64_t lane) {
          return lane / 4 * 4 + (isFirst ? lane & 2 : lane % 2 * 2) + step;
        }));
  };
  for (int64_t step = 0; step < side; ++step)
    for (int64_t i = 0; i < group(); ++i) {
      Value a = memberOf(builder, spread(left, !isSwapped(), step), lhs, i);
      Value b = memberOf(builder, spread(right, isSwapped(), step), rhs, i);
      if (lhs.isInteger())
        sum = arith::AddIOp::create(builder, sum,
                                    arith::MulIOp::create(builder, a, b));
      else
        sum = vector::FMAOp::create(builder, a, b, sum);
    }
  return sum;
}

Value ProductForm::multiplyAdd(VectorBuilder &builder, Value left, Value right,
                               Value sum) const {
  Emission emission = instruction->emission;
  if (emission == Emission::Portable || !instruction->isIn(builder.isa))
    return imitate(builder, left, right, sum);
  if (hasNarrowSums(builder.isa))
    return arith::AddIOp::create(
        builder, sum, widen(builder, narrowSums(builder, left, right)));
  Type element = lhs;
  if (emission == Emission::HalfPairs) {
    element = builder.getI16Type();
    left = arith::AndIOp::create(
        builder, left,
        builder.splatConstant(builder.getI32IntegerAttr(0xffff),
                              widthOf(left)));
  }
  SmallVector<Value, 3> operands{seenAs(builder, left, element),
                                 seenAs(builder, right, element)};
  if (isSwapped())
    std::swap(operands[0], operands[1]);
  if (emission == Emission::Accumulates)
    operands.insert(operands.begin(), sum);
  Value result =
      callIntrinsic(builder, instruction->intrinsic, sum.getType(), operands);
  return emission == Emission::Accumulates
             ? result
             : arith::AddIOp::create(builder, sum, result);
}

} // namespace fractile
