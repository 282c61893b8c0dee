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
  /// Calls `work` and waits for it. It runs on a thread with a large stack,
  /// since the caller's may be too small for LLVM.
  static void run(llvm::function_ref<void(Session &)> work);

  /// Keeps sessions and forks out while `work` runs, on this thread.
  static void exclude(llvm::function_ref<void()> work);

  /// The module of a valid kernel, or null.
  mlir::OwningOpRef<mlir::ModuleOp> parse(const Source &source);

  mlir::LogicalResult lower(mlir::ModuleOp module, llvm::StringRef target,
                            Stage stage);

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
