//===- Helpers.h - The types and small functions that a kernel's C uses ---===//

#ifndef FRACTILE_COMPILER_C_HELPERS_H
#define FRACTILE_COMPILER_C_HELPERS_H

#include "compiler/c/Spellings.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringSet.h"

namespace fractile {

/// Defines each when it is first asked for, since compilers warn of unused
/// ones. They are written over the macros of runtime/c/Vectors.h, and so work
/// with GNU vectors or without.
class Helpers {
public:
  std::string typeName(mlir::Type type);
  std::string constant(mlir::TypedAttr value);

  /// The function that does what `op` does to its operands, if C has one.
  std::optional<std::string> functionFor(mlir::Operation *op);

  std::string definitions() const { return typedefs + "\n" + functions; }

private:
  /// Its parameters are called a, b and c. A null `result` is void.
  std::string define(const std::string &name, mlir::Type result,
                     mlir::TypeRange parameters, const std::string &body);
  std::string signedName(mlir::Type type);
  std::string fill(std::string formula, mlir::Operation *op, bool isWhole);
  std::string laneByLane(mlir::Operation *op, const Spelling &spelling);
  std::string splat(mlir::VectorType type);
  std::string load(mlir::Type type);
  std::string store(mlir::Type type);
  std::string shuffle(mlir::Operation *op, llvm::ArrayRef<int64_t> picks);
  /// For the ops with a mask. `where` is the address of lane `i`.
  std::string loadSome(mlir::Operation *op, llvm::StringRef name,
                       const std::string &where);
  std::string storeSome(mlir::Operation *op, llvm::StringRef name,
                        const std::string &where);

  llvm::StringSet<> known;
  llvm::StringMap<std::string> shuffles;
  std::string typedefs, functions;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_C_HELPERS_H
