//===- SourceLimits.cpp - Refuses IR that MLIR's parser cannot bear -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/SourceLimits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/thread.h"

using namespace mlir;
using namespace mlir::spec;

static bool continuesName(char c) {
  return llvm::isAlnum(c) || StringRef("_$.").contains(c);
}

/// Returns the size of the token that starts `text`. What cannot bear on a
/// limit may be cut otherwise than MLIR's lexer cuts it.
static size_t measureToken(StringRef text) {
  char first = text.front();
  if (text.starts_with("//"))
    return text.find_first_of("\r\n");
  if (text.starts_with("->") || text.starts_with("<=") ||
      text.starts_with(">="))
    return 2;
  if (first == '"') {
    size_t end = 1;
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    return end + 1;
  }
  if (StringRef("#!%^").contains(first))
    return text.find_if([](char c) { return !continuesName(c) && c != '-'; },
                        /*From=*/1);
  if (llvm::isDigit(first))
    return text.find_if_not(llvm::isDigit);
  return llvm::isAlpha(first) ? text.find_if_not(continuesName) : 1;
}

namespace {
/// Follows how deep a parser would be at each token.
class NestingTracker {
public:
  /// Returns the depth that `token` reaches.
  size_t advance(StringRef token) {
    followDefinition(token);
    if (llvm::is_contained({"(", "[", "{", "<"}, token))
      open(token.front());
    else if (!levels.empty())
      advanceInBrackets(token);
    size_t reached = depth + aliasDepths.lookup(token);
    if (definition)
      *definition = std::max(*definition, reached);
    previous = token;
    return reached;
  }

  /// A definition ends with the first line on which it is complete.
  void endLine() {
    if (levels.empty() && previous != "=")
      definition = nullptr;
  }

private:
  struct Level {
    char bracket;
    /// Those of the expression since the last comma.
    size_t operators;
  };

  void followDefinition(StringRef token) {
    if (token == "=" && levels.empty() &&
        (previous.starts_with("#") || previous.starts_with("!")))
      definition = &aliasDepths[previous];
  }

  void open(char bracket) {
    levels.push_back({bracket, 0});
    ++depth;
  }

  void close() {
    size_t operators = levels.pop_back_val().operators;
    depth -= 1 + operators;
    // The expression that goes on is built on top of this one.
    if (!levels.empty())
      addOperators(operators);
  }

  void addOperators(size_t count) {
    if (levels.back().bracket != '(')
      return;
    levels.back().operators += count;
    depth += count;
  }

  void advanceInBrackets(StringRef token) {
    if (llvm::is_contained({")", "]", "}"}, token) ||
        (token.starts_with(">") && levels.back().bracket == '<'))
      close();
    else if (token == ",")
      depth -= std::exchange(levels.back().operators, 0);
    else if (llvm::is_contained({"+", "-", "*", "floordiv", "ceildiv", "mod"},
                                token))
      addOperators(1);
  }

  SmallVector<Level> levels;
  size_t depth = 0;
  StringRef previous;
  llvm::StringMap<size_t> aliasDepths;
  /// The depth of the alias that is being defined.
  size_t *definition = nullptr;
};
} // namespace

static std::string describeNesting() {
  return "this nests more than " + std::to_string(kMaxNesting) + " deep";
}

static bool isHugeResultNumber(StringRef token) {
  APInt number;
  return token.consume_front("#") && !token.getAsInteger(10, number) &&
         number.ugt(kMaxResultNumber);
}

std::optional<Excess> spec::findExcess(StringRef text) {
  NestingTracker tracker;
  for (StringRef rest = text, token; !rest.empty();
       rest = rest.drop_front(token.size())) {
    token = rest.take_front(measureToken(rest));
    auto here = [&](std::string message) {
      StringRef before = text.drop_back(rest.size());
      return Excess{static_cast<unsigned>(before.count('\n') + 1),
                    static_cast<unsigned>(before.size() - before.rfind('\n')),
                    std::move(message)};
    };
    if (token == "\n")
      tracker.endLine();
    if (llvm::isSpace(token.front()) || token.starts_with("//"))
      continue;
    if (tracker.advance(token) > kMaxNesting)
      return here(describeNesting());
    if (isHugeResultNumber(token))
      return here("a result's number must be at most " +
                  std::to_string(kMaxResultNumber));
  }
  return std::nullopt;
}

static bool regionsNestWithin(Operation &op, unsigned levels) {
  for (Region &region : op.getRegions())
    for (Operation &inner : region.getOps())
      if (levels == 0 || !regionsNestWithin(inner, levels - 1))
        return false;
  return true;
}

/// Errors in the bytecode are left for the caller's own reading to report.
static bool bytecodeNestsTooDeep(llvm::MemoryBufferRef bytecode,
                                 const DialectRegistry &registry) {
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
  Block block;
  if (failed(readBytecodeFile(bytecode, &block,
                              {&context, /*verifyAfterParse=*/false})))
    return false;
  return llvm::any_of(block, [](Operation &op) {
    // Their indentation would make the text grow in the square of their depth.
    if (!regionsNestWithin(op, kMaxNesting))
      return true;
    std::string text;
    llvm::raw_string_ostream os(text);
    op.print(os, OpPrintingFlags().printGenericOpForm().enableDebugInfo());
    return findExcess(text).has_value();
  });
}

LogicalResult spec::checkSourceLimits(llvm::MemoryBufferRef source,
                                      MLIRContext &context) {
  StringRef name = source.getBufferIdentifier();
  if (!isBytecode(source)) {
    std::optional<Excess> excess = findExcess(source.getBuffer());
    if (!excess)
      return success();
    return emitError(
        FileLineColLoc::get(&context, name, excess->line, excess->column),
        excess->message);
  }

  // Only reading bytecode tells its depth, so that gets a stack to match.
  constexpr size_t kLeastStack = 8 << 20, kStackPerByte = 1024,
                   kMostStack = 1 << 30;
  std::optional<unsigned> stack = std::min(
      kLeastStack + kStackPerByte * source.getBufferSize(), kMostStack);
  bool isTooDeep = false;
  llvm::thread(stack, [&] {
    isTooDeep = bytecodeNestsTooDeep(source, context.getDialectRegistry());
  }).join();
  if (isTooDeep)
    return emitError(FileLineColLoc::get(&context, name, 0, 0),
                     describeNesting());
  return success();
}
