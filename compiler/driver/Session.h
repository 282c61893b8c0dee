//===- Session.h - One use of MLIR and LLVM ---------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_DRIVER_SESSION_H
#define FRACTILE_COMPILER_DRIVER_SESSION_H

#include "compiler/driver/Pipelines.h"
#include "compiler/driver/Program.h"

#include "mlir/IR/BuiltinOps.h"

namespace fractile {

/// Sole use of the process's compiler state, with its diagnostics collected.
class Session {
public:
  /// Calls `work`, which compiles `source`, on a stack that is large enough for
  /// LLVM. Throws `std::bad_alloc` if memory is short.
  static void run(const Source &source,
                  llvm::function_ref<void(Session &)> work);

  /// As `run`, for a little work with LLVM that needs no session.
  static void exclude(llvm::function_ref<void()> work);

  /// The module of a valid kernel, or null.
  mlir::OwningOpRef<mlir::ModuleOp> parse(const Source &source);

  mlir::LogicalResult lower(mlir::ModuleOp module, llvm::StringRef target,
                            Stage stage, Survey *survey = nullptr);

  /// The first error, after something has failed.
  Message error() const {
    return firstError.value_or(Message{"the compiler failed without a reason"});
  }

  std::vector<Message> remarks;

private:
  explicit Session(mlir::MLIRContext &context) : context(context) {}
  void record(mlir::Diagnostic &diagnostic);

  mlir::MLIRContext &context;
  std::optional<Message> firstError;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_SESSION_H
