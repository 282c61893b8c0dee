//===- Functions.h - What is known of each elementwise function -*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_ABI_FUNCTIONS_H
#define FRACTILE_RUNTIME_ABI_FUNCTIONS_H

#include "runtime/abi/DTypes.h"

namespace fractile::runtime {

/// As `tile.apply` defines them.
enum class Function : int64_t {
#define FRACTILE_FUNCTION(Id, ...) Id,
#include "runtime/abi/Functions.def"
};

struct FunctionInfo {
  /// `Numbers` are all but booleans, and `Bits` are integers and booleans.
  enum class Takes : uint8_t { Any, Numbers, Floats, Integers, Bits };

  /// The operands have one type, and the result has it too, except that:
  enum class Form : uint8_t {
    Plain,
    /// The result is a boolean.
    Comparison,
    /// The first operand is a boolean.
    Selection,
    /// The result has any type.
    Conversion,
    /// The result has any type of the same width.
    Bitcast
  };

  std::string_view id;
  size_t arity;
  Takes operands;
  Form form;
  int64_t cost;
  double cycles;
  bool isExact;

  constexpr bool takes(DType dtype) const {
    switch (operands) {
    case Takes::Any:
      return true;
    case Takes::Numbers:
      return dtype != DType::Bool;
    case Takes::Floats:
      return isFloat(dtype);
    case Takes::Integers:
      return !isFloat(dtype) && dtype != DType::Bool;
    case Takes::Bits:
      return !isFloat(dtype);
    }
    return false;
  }
};

inline constexpr std::array kFunctions{
#define FRACTILE_FUNCTION(Id, arity, Operands, Shape, cost, cycles, isExact,   \
                          ...)                                                 \
  FunctionInfo{#Id,                                                            \
               arity,                                                          \
               FunctionInfo::Takes::Operands,                                  \
               FunctionInfo::Form::Shape,                                      \
               cost,                                                           \
               cycles,                                                         \
               isExact},
#include "runtime/abi/Functions.def"
};

constexpr const FunctionInfo &infoOf(Function function) {
  return kFunctions[static_cast<size_t>(function)];
}

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_ABI_FUNCTIONS_H
