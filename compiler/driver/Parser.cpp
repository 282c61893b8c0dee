//===- Parser.cpp - Reads MLIR text that anyone may have written ----------===//

#include "compiler/driver/Parser.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;

namespace fractile {

std::string decodeText(StringRef bytes) {
  ArrayRef<char> units(bytes.data(), bytes.size());
  if (std::string text; llvm::hasUTF16ByteOrderMark(units) &&
                        llvm::convertUTF16ToUTF8String(units, text))
    return text;
  bytes.consume_front("\xef\xbb\xbf");
  return bytes.str();
}

/// Skips a comment or a string at the start of `text`, if it has one.
static bool skipOpaque(StringRef &text) {
  if (text.starts_with("//")) {
    text = text.drop_until([](char c) { return c == '\n' || c == '\r'; });
    return true;
  }
  if (!text.consume_front("\""))
    return false;
  while (!text.empty() && !text.consume_front("\""))
    text = text.substr(text.front() == '\\' ? 2 : 1);
  return true;
}

static bool consumeToken(StringRef &text, StringRef token) {
  while ((text = text.ltrim()).starts_with("//"))
    skipOpaque(text);
  return text.consume_front(token);
}

/// MLIR 22 crashes on `array<index: ...>`, whose elements have no width. A type
/// alias could stand for `index` too. Gives the offset of the first such array.
static std::optional<size_t> findArrayOfIndices(StringRef text) {
  for (StringRef rest = text; !rest.empty();) {
    if (rest.consume_front("array")) {
      if (consumeToken(rest, "<") &&
          (consumeToken(rest, "index") || consumeToken(rest, "!")))
        return text.size() - rest.size();
    } else if (!skipOpaque(rest)) {
      rest = rest.drop_front();
    }
  }
  return std::nullopt;
}

OwningOpRef<ModuleOp> parseModule(StringRef text, StringRef file,
                                  MLIRContext &context) {
  if (std::optional<size_t> offset = findArrayOfIndices(text)) {
    size_t line = text.take_front(*offset).count('\n') + 1;
    emitError(FileLineColLoc::get(&context, file, line, 0))
        << "an array needs an element type such as i64";
    return nullptr;
  }
  return parseSourceString<ModuleOp>(text, &context, file);
}

} // namespace fractile
