//===- Quoting.h - Users' text in C source ----------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_C_QUOTING_H
#define FRACTILE_COMPILER_C_QUOTING_H

#include "llvm/ADT/StringRef.h"
#include <string>

namespace fractile {

/// Letters, digits and underscores only.
std::string asIdentifier(llvm::StringRef text);

/// A string literal of exactly these bytes.
std::string asLiteral(llvm::StringRef bytes);

/// Nothing in it can end a comment, start another, or join two lines.
std::string asComment(llvm::StringRef text);

} // namespace fractile

#endif // FRACTILE_COMPILER_C_QUOTING_H
