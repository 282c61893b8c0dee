//===- Spellings.cpp - How C computes each op -----------------------------===//

#include "compiler/c/Spellings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace fractile {

namespace {
struct Row {
  StringLiteral op;
  StringLiteral name;
  StringLiteral lane;
  /// "=" if it is the same.
  StringLiteral whole = "";
};
} // namespace

// MLIR leaves a long shift, and a float that is out of range, to give any
// number. C must not trap on them.
// clang-format off
constexpr std::array kRows{
  Row{"arith.addi",          "add",      "$a + $b", "="},
  Row{"arith.subi",          "sub",      "$a - $b", "="},
  Row{"arith.muli",          "mul",      "1U * $a * $b", "$a * $b"},
  Row{"arith.divui",         "udiv",     "$a / $b"},
  Row{"arith.divsi",         "div",      "$A / $B"},
  Row{"arith.floordivsi",    "floordiv", "$A / $B - ($A % $B != 0 && ($A < 0) != ($B < 0))"},
  Row{"arith.minsi",         "min",      "$A < $B ? $a : $b"},
  Row{"arith.maxsi",         "max",      "$A > $B ? $a : $b"},
  Row{"arith.minui",         "umin",     "$a < $b ? $a : $b"},
  Row{"arith.maxui",         "umax",     "$a > $b ? $a : $b"},
  Row{"arith.andi",          "and",      "$a & $b", "="},
  Row{"arith.ori",           "or",       "$a | $b", "="},
  Row{"arith.xori",          "xor",      "$a ^ $b", "="},
  Row{"arith.shli",          "shl",      "1U * $a << ($b & $M)", "$a << ($b & $M)"},
  Row{"arith.shrui",         "ushr",     "$a >> ($b & $M)", "="},
  Row{"arith.shrsi",         "shr",      "($T)($A >> ($B & $M))", "="},
  Row{"arith.addf",          "add",      "$a + $b", "="},
  Row{"arith.subf",          "sub",      "$a - $b", "="},
  Row{"arith.mulf",          "mul",      "$a * $b", "="},
  Row{"arith.divf",          "div",      "$a / $b", "="},
  Row{"arith.negf",          "neg",      "-$a", "="},
  Row{"arith.remf",          "rem",      "fmod$f($a, $b)"},
  Row{"arith.extui",         "uextend",  "$a", "CONVERT($a, $T)"},
  Row{"arith.extsi",         "extend",   "$A", "CONVERT($A, $T)"},
  Row{"arith.trunci",        "truncate", "$a", "CONVERT($a, $T)"},
  Row{"arith.index_cast",    "cast",     "$A"},
  Row{"arith.extf",          "widen",    "$a", "CONVERT($a, $T)"},
  Row{"arith.truncf",        "narrow",   "($T)$a", "CONVERT($a, $T)"},
  Row{"arith.uitofp",        "ufloat",   "($T)$a", "CONVERT($a, $T)"},
  Row{"arith.sitofp",        "float",    "($T)$A", "CONVERT($A, $T)"},
  Row{"arith.fptoui",        "uint",     "$a > -1 && $a < 0x2p$M ? ($T)$a : 0"},
  Row{"arith.fptosi",        "int",      "$a >= -0x1p$M && $a < 0x1p$M ? ($S)$a : 0", "($T)CONVERT($a, $S)"},
  Row{"vector.fma",          "fma",      "MULTIPLY_ADD($f, $a, $b, $c)"},
  Row{"llvm.intr.fmuladd",   "fma",      "MULTIPLY_ADD($f, $a, $b, $c)"},
  Row{"llvm.getelementptr",  "offset",   "$a + $b"},
  Row{"llvm.intr.fabs",      "abs",      "fabs$f($a)"},
  Row{"llvm.intr.sqrt",      "sqrt",     "sqrt$f($a)"},
  Row{"llvm.intr.sin",       "sin",      "sin$f($a)"},
  Row{"llvm.intr.cos",       "cos",      "cos$f($a)"},
  Row{"llvm.intr.pow",       "pow",      "pow$f($a, $b)"},
  Row{"llvm.intr.copysign",  "copysign", "copysign$f($a, $b)"},
  Row{"llvm.intr.roundeven", "round",    "nearbyint$f($a)"},
  Row{"llvm.intr.floor",     "floor",    "floor$f($a)"},
  Row{"llvm.intr.ceil",      "ceil",     "ceil$f($a)"},
  Row{"llvm.intr.trunc",     "trunc",    "trunc$f($a)"},
};

// In the order of the predicates.
constexpr std::array kIntegerOperators{"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="};
constexpr std::array kFloatTests{
  "$a < $a", "$a == $b", "$a > $b", "$a >= $b", "$a < $b", "$a <= $b", "($a < $b) | ($a > $b)", "($a == $a) & ($b == $b)",
  "(($a < $b) | ($a > $b)) == 0", "($a <= $b) == 0", "($a < $b) == 0", "($a >= $b) == 0", "($a > $b) == 0", "$a != $b",
  "($a != $a) | ($b != $b)", "($a < $a) == 0"};
// clang-format on

StringRef operatorOf(Operation *comparison) {
  return kIntegerOperators[static_cast<size_t>(
      cast<arith::CmpIOp>(comparison).getPredicate())];
}

static Spelling spellTest(StringRef name, const std::string &formula) {
  return {name.str(), formula, "CONVERT(" + formula + ", $T)"};
}

std::optional<Spelling> spellingOf(Operation *op) {
  if (auto test = dyn_cast<arith::CmpFOp>(op))
    return spellTest(stringifyEnum(test.getPredicate()),
                     kFloatTests[static_cast<size_t>(test.getPredicate())]);
  if (auto test = dyn_cast<arith::CmpIOp>(op)) {
    StringRef name = stringifyEnum(test.getPredicate());
    std::string symbol = operatorOf(op).str();
    return spellTest(name, name.front() == 's' ? "$A " + symbol + " $B"
                                               : "$a " + symbol + " $b");
  }
  if (isa<arith::SelectOp>(op))
    return isa<VectorType>(op->getOperand(0).getType())
               ? Spelling{"select", "$a ? $b : $c", "BLEND($T, $S, $A, $b, $c)"}
               : Spelling{"choose", "$a ? $b : $c", "$a ? $b : $c"};
  const Row *row =
      std::ranges::find(kRows, op->getName().getStringRef(), &Row::op);
  if (row == kRows.end())
    return std::nullopt;
  return Spelling{row->name.str(), row->lane.str(),
                  (row->whole == "=" ? row->lane : row->whole).str()};
}

} // namespace fractile
