//===- Quoting.cpp - Users' text in C source ------------------------------===//

#include "compiler/c/Quoting.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

std::string asIdentifier(StringRef text) {
  std::string name = text.str();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
}

std::string asLiteral(StringRef bytes) {
  std::string literal = "\"";
  for (unsigned char byte : bytes.bytes()) {
    auto digit = [&](int shift) {
      return static_cast<char>('0' + (byte >> shift & 7));
    };
    auto own = static_cast<char>(byte);
    // An octal escape ends after three digits, whatever follows. Question marks
    // could form a trigraph.
    literal += llvm::isPrint(own) && !StringRef("\"\\?").contains(own)
                   ? std::string{own}
                   : std::string{'\\', digit(6), digit(3), digit(0)};
  }
  return literal + '"';
}

std::string asComment(StringRef text) {
  std::string comment = text.str();
  std::ranges::replace_if(
      comment,
      [](char own) {
        return !llvm::isPrint(own) || StringRef("*\\?").contains(own);
      },
      '_');
  return comment;
}

} // namespace fractile
