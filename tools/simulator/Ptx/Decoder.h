//===- Decoder.h - Reads one instruction ------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_PTX_DECODER_H
#define SPEC_SIMULATOR_PTX_DECODER_H

#include "Error.h"
#include "Ptx/KernelBuilder.h"
#include "Ptx/Lexer.h"

namespace spec::sim {

/// The bits of `literal` as a value of `type`.
uint64_t convertLiteral(Literal literal, Type type);

/// An operand of the form `[base + offset]`.
struct Address {
  Operand base;
  uint64_t offset = 0;
};

/// Whether a register may be wider than its type, as in `ld`, `st` and `cvt`.
enum class Fit { Exact, AtLeast };

/// Hands out the modifiers and operands of an instruction, and collects the
/// actions that it becomes. Whatever is not taken is an error, so nothing can
/// be ignored by accident. `choices` are names with spaces between them.
class Decoder {
public:
  Decoder(Lexer &lexer, KernelBuilder &builder, unsigned architecture)
      : builder(builder), lexer(lexer), architecture(architecture) {}

  void parseGuard();
  bool isGuarded() const { return instruction.guard.has_value(); }
  void start(std::string_view mnemonic);
  Instruction finish();

  /// The mnemonic up to its first dot.
  std::string_view getOpcode() const { return opcode; }
  void requireArchitecture(unsigned oldest) const;
  [[noreturn]] void rejectForm(std::string_view reason) const;

  // Modifiers.

  /// Takes the first modifier that is one of `choices`; empty if there is none.
  std::string_view takeAny(std::string_view choices);
  bool take(std::string_view choices) { return !takeAny(choices).empty(); }
  std::string_view expect(std::string_view choices);
  Type expectType(std::string_view choices);
  bool endsInFloatType() const;
  /// Takes one of `choices`; without one, an address is generic.
  Space takeSpace(std::string_view choices);

  // Operands, which must be parsed from left to right.

  bool hasOperand() const { return lexer.peek() != ";"; }
  /// Before any is parsed, the number of operands, none of which may be a list.
  unsigned countOperands() const;
  /// The length of the next operand if it is a list in braces, or else 0.
  unsigned countElements() const;
  Operand parseResult(Type type, Fit fit = Fit::Exact);
  /// Parses the `|p` that may follow a result.
  std::optional<Operand> parseSecondResult();
  Operand parseSource(Type type, Fit fit = Fit::Exact);
  /// Parses a predicate that may be negated.
  Operand parseCondition();
  /// Parse `count` operands in braces, which a single one may do without.
  std::vector<Operand> parseResults(unsigned count, Type type,
                                    Fit fit = Fit::Exact);
  std::vector<Operand> parseSources(unsigned count, Type type,
                                    Fit fit = Fit::Exact);
  Address parseAddress(Space space);
  uint64_t parseImmediate(uint64_t limit);
  std::string_view parseLabel();

  // Behaviour.

  /// Adds an action, to run after those already emitted.
  void emit(Action action);
  /// Ends the actions so far with a branch. Later ones run if it is not taken.
  void emitBranch(Operand condition, std::string_view label);
  void setFlow(Flow flow) { instruction.flow = flow; }
  /// Makes the instruction wait for the lanes that `members` names.
  void waitFor(Operand members, Flow flow = Flow::Collective);
  void waitForWholeWarp(Flow flow = Flow::Collective);

  KernelBuilder &builder;

private:
  void beginOperand();
  Operand parseRegister(Type type, Fit fit);
  Operand parseWritable(Type type, Fit fit);
  uint64_t parseOffset();
  template <typename ParseElement>
  std::vector<Operand> parseVector(unsigned count, ParseElement parseElement);

  Lexer &lexer;
  unsigned architecture;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  bool needsComma = false;
  Instruction instruction;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_PTX_DECODER_H
