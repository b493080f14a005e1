//===- Decoder.cpp - Reads one instruction --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Ptx/Decoder.h"

#include <algorithm>

using namespace spec::sim;

uint64_t spec::sim::convertLiteral(Literal literal, Type type) {
  if (literal.kind == Literal::Integer) {
    if (type.isFloat())
      reject("expected a float, but found an integer");
    return type.kind == Type::Predicate ? literal.bits != 0 : literal.bits;
  }
  unsigned bits = literal.kind == Literal::Single ? 32 : 64;
  if (type.bits == bits && (type.isFloat() || type.kind == Type::Untyped))
    return literal.bits;
  if (type.isFloat() && type.bits == 32)
    return bitCast<uint32_t>(float(bitCast<double>(literal.bits)));
  if (type.isFloat() && type.bits == 64)
    return bitCast<uint64_t>(double(bitCast<float>(uint32_t(literal.bits))));
  reject("a float literal cannot have this type");
}

static std::vector<std::string_view> split(std::string_view text, char mark) {
  std::vector<std::string_view> parts;
  for (size_t end; (end = text.find(mark)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

void Decoder::parseGuard() {
  instruction.guard = parseCondition();
  needsComma = false;
}

void Decoder::start(std::string_view mnemonic) {
  instruction.mnemonic = mnemonic;
  instruction.line = lexer.getLine();
  modifiers = split(mnemonic, '.');
  opcode = modifiers.front();
  modifiers.erase(modifiers.begin());
}

Instruction Decoder::finish() {
  if (!modifiers.empty())
    rejectForm(
        concat("unknown or misplaced modifier '.", modifiers.front(), "'"));
  lexer.expect(";");
  return std::move(instruction);
}

void Decoder::rejectForm(std::string_view reason) const {
  reject("in '", instruction.mnemonic, "': ", reason);
}

void Decoder::requireArchitecture(unsigned oldest) const {
  if (architecture < oldest)
    rejectForm(concat("this form needs sm_", oldest, ", but the target is sm_",
                      architecture));
}

//===----------------------------------------------------------------------===//
// Modifiers
//===----------------------------------------------------------------------===//

std::string_view Decoder::takeAny(std::string_view choices) {
  std::vector<std::string_view> names = split(choices, ' ');
  auto found = std::find_first_of(modifiers.begin(), modifiers.end(),
                                  names.begin(), names.end());
  if (found == modifiers.end() || found->empty())
    return {};
  std::string_view modifier = *found;
  modifiers.erase(found);
  return modifier;
}

std::string_view Decoder::expect(std::string_view choices) {
  std::string_view modifier = takeAny(choices);
  if (modifier.empty())
    rejectForm(concat("expected a modifier out of: ", choices));
  return modifier;
}

Type Decoder::expectType(std::string_view choices) {
  if (std::optional<Type> type = Type::parse(expect(choices)))
    return *type;
  rejectForm("expected a type");
}

bool Decoder::endsInFloatType() const {
  if (modifiers.empty())
    return false;
  std::optional<Type> type = Type::parse(modifiers.back());
  return type && type->isFloat();
}

Space Decoder::takeSpace(std::string_view choices) {
  std::string_view name = takeAny(choices);
  if (name.empty())
    return Space::Generic;
  if (name == "global")
    return Space::Global;
  if (name == "const")
    return Space::Constant;
  if (name == "local")
    return Space::Local;
  return name == "param" ? Space::Parameter : Space::Shared;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

void Decoder::beginOperand() {
  if (needsComma)
    lexer.expect(",");
  needsComma = true;
}

static unsigned countItems(Lexer ahead, std::string_view terminator) {
  unsigned count = 1;
  while (!ahead.atEnd() && ahead.peek() != terminator)
    count += ahead.consume() == ",";
  return count;
}

unsigned Decoder::countOperands() const { return countItems(lexer, ";"); }

unsigned Decoder::countElements() const {
  Lexer ahead = lexer;
  if (needsComma)
    ahead.consume();
  return ahead.consumeIf("{") ? countItems(ahead, "}") : 0;
}

Operand Decoder::parseRegister(Type type, Fit fit) {
  std::string_view name = lexer.expectName();
  std::optional<Operand> operand = builder.findRegister(name);
  if (!operand)
    reject("unknown register '", name, "'");
  unsigned bits = type.totalBits();
  if (operand->bits < bits || (operand->bits > bits && fit == Fit::Exact))
    rejectForm(concat("'", name, "' has ", operand->bits, " bits, not ", bits));
  return *operand;
}

Operand Decoder::parseWritable(Type type, Fit fit) {
  if (lexer.consumeIf("_"))
    return builder.createRegister(type.totalBits());
  Operand result = parseRegister(type, fit);
  if (builder.isSpecial(result))
    rejectForm("a special register cannot be written");
  instruction.results.push_back(result);
  return result;
}

Operand Decoder::parseResult(Type type, Fit fit) {
  beginOperand();
  return parseWritable(type, fit);
}

std::optional<Operand> Decoder::parseSecondResult() {
  if (!lexer.consumeIf("|"))
    return std::nullopt;
  return parseWritable(Type::predicate(), Fit::Exact);
}

uint64_t Decoder::parseOffset() {
  if (!lexer.consumeIf("+") && lexer.peek() != "-")
    return 0;
  return convertLiteral(lexer.expectLiteral(), {Type::Signed, 64});
}

Operand Decoder::parseSource(Type type, Fit fit) {
  beginOperand();
  unsigned bits = type.totalBits();
  if (!lexer.atName())
    return builder.getConstant(convertLiteral(lexer.expectLiteral(), type),
                               bits);
  if (const Symbol *symbol = builder.findSymbol(lexer.peek())) {
    lexer.consume();
    return builder.getConstant(symbol->address.value_or(0) + parseOffset(),
                               bits);
  }
  return parseRegister(type, fit).truncated(bits);
}

Operand Decoder::parseCondition() {
  beginOperand();
  bool isNegated = lexer.consumeIf("!");
  needsComma = false;
  Operand condition = parseSource(Type::predicate());
  condition.isNegated = isNegated;
  return condition;
}

template <typename ParseElement>
std::vector<Operand> Decoder::parseVector(unsigned count,
                                          ParseElement parseElement) {
  if (count == 1 && !countElements())
    return {parseElement()};
  beginOperand();
  lexer.expect("{");
  needsComma = false;
  std::vector<Operand> elements(count);
  std::generate(elements.begin(), elements.end(), parseElement);
  lexer.expect("}");
  return elements;
}

std::vector<Operand> Decoder::parseResults(unsigned count, Type type, Fit fit) {
  return parseVector(count, [&] { return parseResult(type, fit); });
}

std::vector<Operand> Decoder::parseSources(unsigned count, Type type, Fit fit) {
  return parseVector(count, [&] { return parseSource(type, fit); });
}

Address Decoder::parseAddress(Space space) {
  beginOperand();
  lexer.expect("[");
  Address address;
  if (!lexer.atName()) {
    address.base = builder.getConstant(lexer.expectInteger(lowBits(64)), 64);
  } else if (const Symbol *symbol = builder.findSymbol(lexer.peek())) {
    if (symbol->space != space)
      rejectForm(concat("'", symbol->name, "' is in another state space"));
    lexer.consume();
    address.base = builder.getConstant(symbol->address.value_or(0), 64);
  } else {
    bool needsWideBase = space == Space::Generic || space == Space::Global;
    address.base =
        parseRegister(Type::untyped(needsWideBase ? 64 : 32), Fit::AtLeast);
  }
  address.offset = parseOffset();
  lexer.expect("]");
  return address;
}

uint64_t Decoder::parseImmediate(uint64_t limit) {
  beginOperand();
  return lexer.expectInteger(limit);
}

std::string_view Decoder::parseLabel() {
  beginOperand();
  return lexer.expectName();
}

//===----------------------------------------------------------------------===//
// Behaviour
//===----------------------------------------------------------------------===//

void Decoder::emit(Action action) {
  instruction.actions.push_back(std::move(action));
}

void Decoder::emitBranch(Operand condition, std::string_view label) {
  builder.append(instruction);
  instruction.actions.clear();

  Instruction branch = instruction;
  branch.flow = Flow::Branch;
  branch.guard = condition;
  builder.useLabel(label);
  builder.append(std::move(branch));
}

void Decoder::waitFor(Operand members, Flow flow) {
  instruction.members = members;
  instruction.flow = flow;
}

void Decoder::waitForWholeWarp(Flow flow) {
  waitFor(builder.getConstant(allLanes, 32), flow);
}
