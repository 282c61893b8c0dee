//===- Literal.cpp - Python's literals ------------------------------------===//

#include "tools/fractile-run/Literal.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace fractile {
namespace {

using Kind = Literal::Kind;

/// Python's own limit.
constexpr int kMostNested = 200;

class Reader {
public:
  explicit Reader(StringRef text) : rest(text) {}

  std::optional<Literal> value(int depth) {
    if (depth > kMostNested)
      return std::nullopt;
    if (take("("))
      return items(Kind::Tuple, ")", depth);
    if (take("["))
      return items(Kind::List, "]", depth);
    if (take("{"))
      return items(Kind::Dictionary, "}", depth);
    if (bool isTrue = take("True"); isTrue || take("False"))
      return Literal{Kind::Boolean, isTrue};
    return isAtString() ? strings() : integer();
  }

  bool isDone() {
    skipSpace();
    return rest.empty();
  }

private:
  void skipSpace() {
    for (rest = rest.ltrim(); rest.starts_with("#") || rest.starts_with("\\\n");
         rest = rest.ltrim())
      rest = rest.split('\n').second;
  }

  bool take(StringRef token) {
    skipSpace();
    return rest.consume_front(token);
  }

  std::optional<Literal> items(Kind kind, StringRef end, int depth) {
    Literal whole{kind};
    auto takeItem = [&] {
      std::optional<Literal> item = value(depth + 1);
      if (item)
        whole.items.push_back(std::move(*item));
      return item.has_value();
    };
    bool hasComma = true;
    while (!take(end)) {
      if (!hasComma || !takeItem() ||
          (kind == Kind::Dictionary && !(take(":") && takeItem())))
        return std::nullopt;
      hasComma = take(",");
    }
    if (kind == Kind::Tuple && whole.items.size() == 1 && !hasComma)
      return std::move(whole.items.front());
    return whole;
  }

  std::optional<Literal> integer() {
    bool isNegative = !take("+") && take("-");
    skipSpace();
    StringRef word =
        rest.take_while([](char c) { return isAlnum(c) || c == '_'; });
    rest = rest.drop_front(word.size());
    if (!word.consume_back("L"))
      take("L");
    std::string digits = word.lower();
    erase(digits, '_');
    int64_t number = 0;
    if (StringRef(digits).getAsInteger(0, number))
      return std::nullopt;
    // LLVM takes 010 for octal, and Python for a mistake.
    if (number != 0 && digits[0] == '0' && isDigit(digits[1]))
      return std::nullopt;
    return Literal{Kind::Integer, isNegative ? -number : number};
  }

  bool isAtString() {
    skipSpace();
    StringRef start = rest;
    if (!start.consume_front_insensitive("r"))
      start.consume_front_insensitive("u");
    return start.starts_with("'") || start.starts_with("\"");
  }

  /// Neighbours are joined.
  std::optional<Literal> strings() {
    Literal joined{Kind::String};
    while (isAtString()) {
      bool isRaw = rest.consume_front_insensitive("r");
      rest.consume_front_insensitive("u");
      bool isTriple = rest.starts_with(std::string(3, rest.front()));
      StringRef quote = rest.take_front(isTriple ? 3 : 1);
      for (rest = rest.drop_front(quote.size()); !rest.consume_front(quote);) {
        if (rest.empty())
          return std::nullopt;
        if (isRaw || !takeEscape(joined.text)) {
          joined.text += rest.front();
          rest = rest.drop_front();
        }
      }
    }
    return joined;
  }

  /// Only those that could spell a key or a dtype.
  bool takeEscape(std::string &text) {
    StringRef after = rest;
    if (!after.consume_front("\\"))
      return false;
    if (!after.consume_front("\n")) {
      size_t hex = after.consume_front("x")   ? 2
                   : after.consume_front("u") ? 4
                   : after.consume_front("U") ? 8
                                              : 0;
      StringRef digits = hex > 0 ? after.take_front(hex)
                                 : after.take_front(3).take_while(isDigit);
      uint8_t code = 0;
      if (digits.getAsInteger(hex > 0 ? 16 : 8, code))
        return false;
      text += static_cast<char>(code);
      after = after.drop_front(digits.size());
    }
    rest = after;
    return true;
  }

  StringRef rest;
};

} // namespace

std::optional<Literal> Literal::parse(StringRef text) {
  Reader reader(text);
  std::optional<Literal> literal = reader.value(0);
  return reader.isDone() ? literal : std::nullopt;
}

} // namespace fractile
