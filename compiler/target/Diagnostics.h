//===- Diagnostics.h - Errors that callers tell apart -----------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TARGET_DIAGNOSTICS_H
#define FRACTILE_COMPILER_TARGET_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

namespace fractile {

inline constexpr llvm::StringLiteral kCapacityTag = "capacity";

/// Reports that an on-chip buffer overflows, with the remedy as a note.
inline mlir::LogicalResult emitCapacityError(mlir::Location loc,
                                             const llvm::Twine &message,
                                             const llvm::Twine &remedy) {
  mlir::InFlightDiagnostic error = mlir::emitError(loc, message);
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(kCapacityTag);
  error.attachNote() << remedy;
  return error;
}

inline bool isCapacityError(mlir::Diagnostic &diagnostic) {
  return !diagnostic.getMetadata().empty() &&
         diagnostic.getMetadata().front().getAsString() == kCapacityTag;
}

} // namespace fractile

#endif // FRACTILE_COMPILER_TARGET_DIAGNOSTICS_H
