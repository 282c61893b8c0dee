//===- Helpers.cpp - The types and small functions that a kernel's C uses -===//

#include "compiler/c/Helpers.h"

#include "compiler/vector/VectorBuilder.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>

using namespace mlir;

namespace fractile {

using llvm::formatv;

static int64_t lanesOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

/// The lanes of a mask have 32 bits, all alike.
static unsigned bitsOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  return !element.isIntOrFloat() ? 64
         : element.isInteger(1)  ? 32
                                 : element.getIntOrFloatBitWidth();
}

static bool isBoolean(Type type) {
  return getElementTypeOrSelf(type).isInteger(1);
}

/// Such as "f32x8". It is part of a function's name, and all of a vector
/// type's.
static std::string tagOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  std::string tag =
      element.isIndex() ? "index"
      : isBoolean(type) ? "bool"
      : !element.isIntOrFloat()
          ? "address"
          : formatv("{0}{1}", element.isInteger() ? 'u' : 'f', bitsOf(type))
                .str();
  return isa<VectorType>(type) ? formatv("{0}x{1}", tag, lanesOf(type)) : tag;
}

static std::string scalarName(Type type) {
  if (type.isInteger() && !isBoolean(type))
    return formatv("uint{0}_t", bitsOf(type));
  return type.isF32()     ? "float"
         : type.isF64()   ? "double"
         : type.isIndex() ? "int64_t"
                          : tagOf(type);
}

std::string Helpers::typeName(Type type) {
  if (!isa<VectorType>(type))
    return scalarName(type);
  Type element = getElementTypeOrSelf(type);
  if (known.insert(tagOf(type)).second)
    typedefs += formatv("VECTOR({0}, {1}, {2});\n", tagOf(type),
                        isBoolean(type) ? "uint32_t" : scalarName(element),
                        llvm::bit_ceil<uint64_t>(lanesOf(type)));
  return tagOf(type);
}

/// The signed integers of the same width.
std::string Helpers::signedName(Type type) {
  std::string scalar = formatv("int{0}_t", bitsOf(type));
  if (!isa<VectorType>(type))
    return scalar;
  std::string name = formatv("i{0}x{1}", bitsOf(type), lanesOf(type));
  if (known.insert(name).second)
    typedefs += formatv("VECTOR({0}, {1}, {2});\n", name, scalar,
                        llvm::bit_ceil<uint64_t>(lanesOf(type)));
  return name;
}

static std::string realConstant(FloatAttr attr) {
  double value = attr.getValueAsDouble();
  if (!std::isfinite(value))
    return std::string(std::signbit(value) ? "-" : "") +
           (std::isnan(value) ? "NAN" : "INFINITY");
  // The shortest digits that give the same number back.
  std::array<char, 32> digits{};
  bool isDouble = attr.getType().isF64();
  std::string text(digits.data(),
                   isDouble
                       ? std::to_chars(digits.begin(), digits.end(), value).ptr
                       : std::to_chars(digits.begin(), digits.end(),
                                       static_cast<float>(value))
                             .ptr);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0" : "") +
         (isDouble ? "" : "f");
}

std::string Helpers::constant(TypedAttr value) {
  Type type = value.getType();
  if (auto lanes = dyn_cast<DenseElementsAttr>(value)) {
    auto show = [&](Attribute lane) {
      return isBoolean(type) ? (cast<BoolAttr>(lane).getValue() ? "~0U" : "0")
                             : constant(cast<TypedAttr>(lane));
    };
    if (lanes.isSplat())
      return formatv(
          "{0}({1})", splat(cast<VectorType>(type)),
          constant(cast<TypedAttr>(lanes.getSplatValue<Attribute>())));
    return formatv(
        "LANES({0}, {1})", typeName(type),
        llvm::join(llvm::map_range(lanes.getValues<Attribute>(), show), ", "));
  }
  if (auto real = dyn_cast<FloatAttr>(value))
    return realConstant(real);
  APInt number = cast<IntegerAttr>(value).getValue();
  if (isBoolean(type))
    return number.isZero() ? "false" : "true";
  if (type.isIndex())
    return number.isMinSignedValue() ? "INT64_MIN"
                                     : std::to_string(number.getSExtValue());
  return formatv(number.ult(1 << 12) ? "{0}" : "{0:x}U", number.getZExtValue());
}

std::string Helpers::define(const std::string &name, Type result,
                            TypeRange parameters, const std::string &body) {
  if (known.contains(name))
    return name;
  SmallVector<std::string> list;
  for (auto [letter, type] : llvm::zip(StringRef("abc"), parameters))
    list.push_back(formatv("{0} {1}", typeName(type), letter));
  functions += formatv("HELPER {0} {1}({2}) {{\n  {3}\n}\n",
                       result ? typeName(result) : "void", name,
                       llvm::join(list, ", "), body);
  known.insert(name);
  return name;
}

std::string Helpers::fill(std::string formula, Operation *op, bool isWhole) {
  auto replace = [&](StringRef key, function_ref<std::string()> text) {
    for (size_t at = 0; (at = formula.find(key, at)) != std::string::npos;)
      formula.replace(at, key.size(), text());
  };
  auto seen = [&](Type type) {
    return isWhole ? type : getElementTypeOrSelf(type);
  };
  Type result = op->getResult(0).getType();
  for (auto [small, capital, type] :
       llvm::zip(StringRef("abc"), StringRef("ABC"), op->getOperandTypes())) {
    std::string own =
        isWhole || !isa<VectorType>(type)
            ? std::string{small}
            : formatv(isBoolean(type) ? "(AT({0}, i) != 0)" : "AT({0}, i)",
                      small)
                  .str();
    bool countsOne =
        isWhole && isBoolean(type) && isa<arith::ExtUIOp, arith::UIToFPOp>(op);
    replace(std::string{'$', small}, [&] {
      return type.isIndex() ? "(uint64_t)" + own
             : countsOne    ? "(" + own + " & 1)"
                            : own;
    });
    replace(std::string{'$', capital}, [&] {
      return type.isIndex() ? own
             : isBoolean(type) && !isWhole
                 ? "(-" + own + ")"
                 : "(" + signedName(seen(type)) + ")" + own;
    });
  }
  replace("$T", [&] { return typeName(seen(result)); });
  replace("$S", [&] { return signedName(seen(result)); });
  replace("$M", [&] { return std::to_string(bitsOf(result) - 1); });
  replace("$f", [&] { return bitsOf(result) == 32 ? "f" : ""; });
  return formula;
}

std::string Helpers::laneByLane(Operation *op, const Spelling &spelling) {
  Type result = op->getResult(0).getType();
  Type operand = op->getOperands().back().getType();
  std::string name = spelling.name + "_" + tagOf(operand);
  if (operand != result && !isa<arith::CmpIOp, arith::CmpFOp>(op))
    name += "_to_" + tagOf(result);
  if (known.contains(name))
    return name;
  bool takesLowBit = isa<arith::TruncIOp>(op) && isBoolean(result);
  std::string lane =
      fill(takesLowBit ? "$a & 1" : spelling.lane, op, /*isWhole=*/false);
  if (!isa<VectorType>(result))
    return define(name, result, op->getOperandTypes(), "return " + lane + ";");
  if (isBoolean(result))
    lane = "MASK(" + lane + ")";
  std::string head = formatv("{0}, {1}", typeName(result), lanesOf(result));
  return define(name, result, op->getOperandTypes(),
                spelling.whole.empty() || takesLowBit
                    ? formatv("BY_LANE({0}, {1});", head, lane).str()
                    : formatv("EITHER({0}, {1},\n         {2});", head,
                              fill(spelling.whole, op, /*isWhole=*/true), lane)
                          .str());
}

std::string Helpers::splat(VectorType type) {
  SmallVector<StringRef> lanes(lanesOf(type),
                               isBoolean(type) ? "MASK(a)" : "a");
  return define("splat_" + tagOf(type), type, type.getElementType(),
                formatv("return LANES({0}, {1});", typeName(type),
                        llvm::join(lanes, ", ")));
}

static int64_t bytesOf(Type type) { return lanesOf(type) * bitsOf(type) / 8; }

std::string Helpers::load(Type type) {
  return define("load_" + tagOf(type), type,
                LLVM::LLVMPointerType::get(type.getContext()),
                formatv("FROM_BYTES({0}, (const void *)a, {1});",
                        typeName(type), bytesOf(type)));
}

std::string Helpers::store(Type type) {
  return define("store_" + tagOf(type), nullptr,
                {type, LLVM::LLVMPointerType::get(type.getContext())},
                formatv("memcpy((void *)b, &a, {0});", bytesOf(type)));
}

std::string Helpers::shuffle(Operation *op, ArrayRef<int64_t> picks) {
  Type from = op->getOperand(0).getType();
  Type result = op->getResult(0).getType();
  int64_t count = lanesOf(from);
  // Vectors are padded to a power of two.
  SmallVector<int64_t> padded(llvm::bit_ceil(picks.size()));
  for (auto [own, pick] : llvm::zip(padded, picks))
    own = pick < count
              ? std::max<int64_t>(pick, 0)
              : pick - count +
                    static_cast<int64_t>(llvm::bit_ceil<uint64_t>(count));
  std::string body =
      formatv("SHUFFLE({0}, {1}, {2});", typeName(result),
              llvm::bit_ceil<uint64_t>(count), llvm::iterator_range(padded));
  std::string name = formatv("shuffle{0}", shuffles.size());
  return define(shuffles.try_emplace(tagOf(from) + body, name).first->second,
                result, op->getOperandTypes(), body);
}

std::string Helpers::loadSome(Operation *op, StringRef name,
                              const std::string &where) {
  Type type = op->getResult(0).getType();
  return define(name.str() + tagOf(type), type, op->getOperandTypes(),
                formatv("BY_LANE({0}, {1}, AT(b, i) ? {2}({3}) : AT(c, i));",
                        typeName(type), lanesOf(type),
                        load(getElementTypeOrSelf(type)), where));
}

std::string Helpers::storeSome(Operation *op, StringRef name,
                               const std::string &where) {
  Type type = op->getOperand(0).getType();
  return define(name.str() + tagOf(type), nullptr, op->getOperandTypes(),
                formatv("for (int i = 0; i < {0}; ++i)\n    if (AT(c, i))\n    "
                        "  {1}(AT(a, i), {2});",
                        lanesOf(type), store(getElementTypeOrSelf(type)),
                        where));
}

std::optional<std::string> Helpers::functionFor(Operation *op) {
  Type from = op->getNumOperands() > 0 ? op->getOperand(0).getType() : Type();
  Type result = op->getNumResults() > 0 ? op->getResult(0).getType() : Type();
  return TypeSwitch<Operation *, std::optional<std::string>>(op)
      .Case([&](LLVM::LoadOp) { return load(result); })
      .Case([&](LLVM::StoreOp) { return store(from); })
      .Case([&](LLVM::MaskedLoadOp) {
        return loadSome(op, "load_some_",
                        formatv("a + {0} * i", bitsOf(result) / 8));
      })
      .Case([&](LLVM::MaskedStoreOp) {
        return storeSome(op, "store_some_",
                         formatv("b + {0} * i", bitsOf(from) / 8));
      })
      .Case([&](LLVM::masked_gather) {
        return loadSome(op, "gather_", "AT(a, i)");
      })
      .Case([&](LLVM::masked_scatter) {
        return storeSome(op, "scatter_", "AT(b, i)");
      })
      .Case(
          [&](vector::BroadcastOp) { return splat(cast<VectorType>(result)); })
      .Case([&](vector::ShuffleOp own) { return shuffle(op, own.getMask()); })
      .Case([&](vector::ExtractOp extract) {
        int64_t lane = extract.getStaticPosition().front();
        return define(formatv("lane{0}_{1}", lane, tagOf(from)), result, from,
                      formatv("return AT(a, {0});", lane));
      })
      .Case([&](vector::ReductionOp reduction) -> std::optional<std::string> {
        if (reduction.getKind() != vector::CombiningKind::OR ||
            !isBoolean(from))
          return std::nullopt;
        return define("any_" + tagOf(from), result, from,
                      formatv("ANY({0});", lanesOf(from)));
      })
      .Case<arith::BitcastOp, LLVM::BitcastOp>([&](Operation *) {
        return define("bits_" + tagOf(from) + "_as_" + tagOf(result), result,
                      from,
                      formatv("FROM_BYTES({0}, &a, {1});", typeName(result),
                              bytesOf(result)));
      })
      .Default([&](Operation *) -> std::optional<std::string> {
        std::optional<Spelling> spelling = spellingOf(op);
        return spelling ? std::optional(laneByLane(op, *spelling))
                        : std::nullopt;
      });
}

} // namespace fractile
