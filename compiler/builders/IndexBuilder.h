//===- IndexBuilder.h - Builds index arithmetic and loops -------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_BUILDERS_INDEXBUILDER_H
#define FRACTILE_COMPILER_BUILDERS_INDEXBUILDER_H

#include "compiler/analysis/LinearForm.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace fractile {

/// A builder that computes with linear forms and emits an op only when a value
/// is asked for. It makes each such op once, as far out as its operands allow,
/// so what it builds needs no folding, CSE or hoisting afterwards.
class IndexBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Builds before `op`, or before the statement around it, at its location.
  explicit IndexBuilder(mlir::Operation *op);

  mlir::Value constant(mlir::TypedAttr attr);
  mlir::Value value(const LinearForm &form);
  /// An attribute if the form is constant.
  mlir::OpFoldResult mixed(const LinearForm &form);

  LinearForm min(const LinearForm &a, const LinearForm &b);
  LinearForm max(const LinearForm &a, const LinearForm &b);
  LinearForm multiply(const LinearForm &a, const LinearForm &b);

  /// These take `a >= 0` and `b > 0`.
  LinearForm divide(const LinearForm &a, const LinearForm &b);
  LinearForm ceilDivide(const LinearForm &a, const LinearForm &b);

  /// Those `i` below `count` for which `i * step` is in [low, high).
  Span between(const LinearForm &low, const LinearForm &high, int64_t step,
               const LinearForm &count);

  /// The `i1` for `a <= b`, a constant if that can be proved.
  mlir::Value atMost(const LinearForm &a, const LinearForm &b);

  /// Builds `body` for each index below `count`, with no loop if there is at
  /// most one.
  void loop(const LinearForm &count,
            llvm::function_ref<void(const LinearForm &)> body);

  /// Builds `body` under `condition`, with no branch if that is a constant.
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  /// Cuts `size` into blocks of `step` and a shorter last one, and builds
  /// `body(offset, size)` for each.
  void forEachBlock(
      const LinearForm &size, const LinearForm &step,
      llvm::function_ref<void(const LinearForm &, const LinearForm &)> body);

  /// The result of a side-effect-free op that `make` builds from `operands`.
  /// `variant` tells apart ops of one kind with the same operands.
  template <typename Op>
  mlir::Value shared(mlir::Value a, mlir::Value b, int64_t variant,
                     llvm::function_ref<mlir::Value()> make) {
    return shared({mlir::TypeID::get<Op>(), a, b, variant}, make);
  }

  template <typename Op>
  mlir::Value binary(mlir::Value a, mlir::Value b) {
    return shared<Op>(a, b, 0, [&] { return Op::create(*this, a, b); });
  }

private:
  using Key = std::tuple<mlir::TypeID, mlir::Value, mlir::Value, int64_t>;
  mlir::Value shared(const Key &key, llvm::function_ref<mlir::Value()> make);

  /// The entry block of the function, where constants go.
  mlir::Block *entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<Key, mlir::Value> built;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_BUILDERS_INDEXBUILDER_H
