//===- Lexer.cpp - Splits PTX into tokens ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Ptx/Lexer.h"

#include "Bits.h"
#include "Error.h"

#include <algorithm>
#include <charconv>
#include <optional>

using namespace spec::sim;

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool startsName(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '$' || c == '%';
}

static bool continuesWord(char c) {
  return startsName(c) || isDigit(c) || c == '.';
}

bool Lexer::atName() const { return !atEnd() && startsName(token.front()); }

void Lexer::skipBlanks() {
  while (!rest.empty()) {
    size_t length = rest.find_first_not_of(" \t\r\n");
    if (rest.substr(0, 2) == "//") {
      length = rest.find('\n');
    } else if (rest.substr(0, 2) == "/*") {
      length = rest.find("*/", 2);
      if (length == std::string_view::npos) {
        consumedLine = tokenLine;
        reject("the comment never ends");
      }
      length += 2;
    }
    if (length == 0)
      return;
    std::string_view blank = rest.substr(0, length);
    tokenLine += std::count(blank.begin(), blank.end(), '\n');
    rest.remove_prefix(blank.size());
  }
}

size_t Lexer::measureToken() const {
  if (rest.empty())
    return 0;
  if (rest.front() == '"') {
    size_t end = rest.find_first_of("\"\n", 1);
    if (end == std::string_view::npos || rest[end] != '"')
      reject("the string never ends");
    return end + 1;
  }
  bool isDecimal = isDigit(rest.front());
  size_t length = 0;
  for (; length < rest.size(); ++length) {
    char c = rest[length];
    if (isDecimal && (c == 'e' || c == 'E') && length + 1 < rest.size() &&
        (rest[length + 1] == '-' || rest[length + 1] == '+'))
      ++length;
    else if (length && rest.substr(length, 2) == "::")
      length += 1;
    else if (!continuesWord(c))
      break;
    isDecimal &= !startsName(c);
  }
  return std::max<size_t>(length, 1);
}

std::string_view Lexer::consume() {
  std::string_view consumed = token;
  consumedLine = tokenLine;
  skipBlanks();
  token = rest.substr(0, measureToken());
  rest.remove_prefix(token.size());
  return consumed;
}

bool Lexer::consumeIf(std::string_view expected) {
  if (token != expected)
    return false;
  consume();
  return true;
}

void Lexer::skipLine() {
  while (!atEnd() && tokenLine == consumedLine)
    consume();
}

void Lexer::rejectToken(std::string_view expected) {
  consumedLine = tokenLine;
  if (atEnd())
    reject("expected ", expected, ", but the text ends");
  if (auto byte = uint8_t(token.front()); byte < ' ' || byte > '~')
    reject("expected ", expected, ", but found the byte ", toHex(byte));
  reject("expected ", expected, ", but found '", token.substr(0, 80), "'");
}

void Lexer::expect(std::string_view expected) {
  if (!consumeIf(expected))
    rejectToken(concat("'", expected, "'"));
}

std::string_view Lexer::expectName() {
  if (!atName())
    rejectToken("a name");
  return consume();
}

template <typename T, typename Format>
static std::optional<T> parseAll(std::string_view text, Format format) {
  T value;
  const char *first = text.data(), *last = first + text.size();
  auto [end, error] = std::from_chars(first, last, value, format);
  if (error != std::errc() || end != last)
    return std::nullopt;
  return value;
}

static std::optional<Literal> parseLiteral(std::string_view text) {
  auto parseBits = [&](Literal::Kind kind, size_t skipped,
                       int base) -> std::optional<Literal> {
    if (auto bits = parseAll<uint64_t>(text.substr(skipped), base))
      return Literal{kind, *bits};
    return std::nullopt;
  };
  if (text.empty() || !isDigit(text.front()))
    return std::nullopt;
  if (text.back() == 'U')
    text.remove_suffix(1);

  std::string_view prefix = text.substr(0, 2);
  if ((prefix == "0f" || prefix == "0F") && text.size() == 10)
    return parseBits(Literal::Single, 2, 16);
  if ((prefix == "0d" || prefix == "0D") && text.size() == 18)
    return parseBits(Literal::Double, 2, 16);
  if (prefix == "0x" || prefix == "0X")
    return parseBits(Literal::Integer, 2, 16);
  if (prefix == "0b" || prefix == "0B")
    return parseBits(Literal::Integer, 2, 2);
  if (text.find_first_of(".eE") == std::string_view::npos)
    return parseBits(Literal::Integer, 0, text.front() == '0' ? 8 : 10);
  if (auto value = parseAll<double>(text, std::chars_format::general))
    return Literal{Literal::Double, bitCast<uint64_t>(*value)};
  return std::nullopt;
}

Literal Lexer::expectLiteral() {
  bool negative = consumeIf("-");
  std::optional<Literal> literal = parseLiteral(token);
  if (!literal)
    rejectToken("a number");
  consume();
  if (negative && literal->kind == Literal::Integer)
    literal->bits = -literal->bits;
  else if (negative)
    literal->bits ^= uint64_t(1)
                     << (literal->kind == Literal::Single ? 31 : 63);
  return *literal;
}

uint64_t Lexer::expectInteger(uint64_t limit) {
  std::optional<Literal> literal = parseLiteral(token);
  if (!literal || literal->kind != Literal::Integer || literal->bits > limit)
    rejectToken(concat("an integer of at most ", limit));
  consume();
  return literal->bits;
}
