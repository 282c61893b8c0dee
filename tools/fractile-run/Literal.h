//===- Literal.h - Python's literals ----------------------------*- C++ -*-===//

#ifndef FRACTILE_TOOLS_FRACTILE_RUN_LITERAL_H
#define FRACTILE_TOOLS_FRACTILE_RUN_LITERAL_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace fractile {

/// What `ast.literal_eval` reads, of the kinds that describe an array.
struct Literal {
  enum class Kind { Boolean, Integer, String, Tuple, List, Dictionary };

  /// Nothing unless all of `text` is one literal. An integer may end in the
  /// `L` of Python 2.
  static std::optional<Literal> parse(llvm::StringRef text);

  Kind kind;
  int64_t number = 0;
  std::string text = {};
  /// In a dictionary, keys and values take turns.
  std::vector<Literal> items = {};
};

} // namespace fractile

#endif // FRACTILE_TOOLS_FRACTILE_RUN_LITERAL_H
