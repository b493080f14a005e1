//===- Lexer.h - Splits PTX into tokens -------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_PTX_LEXER_H
#define SPEC_SIMULATOR_PTX_LEXER_H

#include <cstdint>
#include <string>
#include <string_view>

namespace spec::sim {

struct Literal {
  enum Kind { Integer, Single, Double };

  Kind kind = Integer;
  uint64_t bits = 0;
};

/// A stream of tokens. A word keeps its dots: `ld.global.b32` is one token.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) {}

  /// The next token, which is empty at the end of the text.
  std::string_view peek() const { return token; }
  bool atEnd() const { return token.empty(); }
  bool atName() const;
  bool atDirective() const { return !atEnd() && token.front() == '.'; }

  /// The line of the token that was consumed last.
  unsigned getLine() const { return consumedLine; }

  /// Consumes a token. The first call only primes the stream.
  std::string_view consume();
  bool consumeIf(std::string_view expected);
  /// Consumes the tokens that remain on the current line.
  void skipLine();

  void expect(std::string_view expected);
  std::string_view expectName();
  /// Parses a number, which may have a minus sign.
  Literal expectLiteral();
  /// Parses an integer from 0 to `limit`.
  uint64_t expectInteger(uint64_t limit);

  /// Rejects the next token, in place of which `expected` should stand.
  [[noreturn]] void rejectToken(std::string_view expected);

private:
  void skipBlanks();
  size_t measureToken() const;

  std::string_view rest;
  std::string_view token;
  unsigned tokenLine = 1;
  unsigned consumedLine = 1;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_PTX_LEXER_H
