//===- Parser.cpp - Reads the structure of a PTX module -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Error.h"
#include "Instructions/Instructions.h"
#include "Module.h"

using namespace spec::sim;

namespace {

class Parser {
public:
  Parser(std::string_view text, const Device &device, Module &module)
      : lexer(text), device(device), module(module) {}

  void parseModule();
  std::string describePosition() const;

private:
  void parseHeader();
  bool skipAnnotation();
  void skipSection();

  Type parseType();
  uint64_t parseAlignment();
  Symbol parseSymbol(Space space);
  void parseModuleVariable(Space space);
  std::vector<uint8_t> parseInitializer(Type type);

  void parseKernel();
  void parseTuningDirectives(Kernel &kernel);
  Dim3 parseDim3();
  void parseBody(KernelBuilder &builder);
  void parsePragma(KernelBuilder &builder);
  void parseLabel(KernelBuilder &builder, std::string_view name);
  void parseDeclaration(KernelBuilder &builder);
  void parseStatement(KernelBuilder &builder);

  Lexer lexer;
  const Device &device;
  Module &module;
  SymbolTable symbols;
  /// Empty between kernels.
  std::string_view kernelName;
};

} // namespace

std::string Parser::describePosition() const {
  std::string line = concat("PTX line ", lexer.getLine());
  return kernelName.empty() ? line
                            : concat("kernel '", kernelName, "', ", line);
}

void Parser::parseModule() {
  lexer.consume();
  parseHeader();
  while (!lexer.atEnd()) {
    if (skipAnnotation())
      continue;
    if (lexer.consumeIf(".section")) {
      skipSection();
      continue;
    }
    for (std::string_view linkage : {".visible", ".weak", ".extern"})
      lexer.consumeIf(linkage);
    if (lexer.consumeIf(".entry"))
      parseKernel();
    else if (lexer.consumeIf(".global"))
      parseModuleVariable(Space::Global);
    else if (lexer.consumeIf(".const"))
      parseModuleVariable(Space::Constant);
    else if (lexer.consumeIf(".shared"))
      parseModuleVariable(Space::Shared);
    else if (lexer.consumeIf(".func"))
      reject("device functions are not supported; inline them");
    else
      lexer.rejectToken("a kernel or a variable");
  }
}

void Parser::parseHeader() {
  constexpr double newestVersion = 9.0;
  lexer.expect(".version");
  std::string_view spelling = lexer.peek();
  Literal version = lexer.expectLiteral();
  if (version.kind != Literal::Double)
    reject("'", spelling, "' is not a PTX version");
  if (bitCast<double>(version.bits) > newestVersion)
    fail(Status::UnsupportedPtxVersion, "PTX ", spelling, " is newer than 9.0");

  lexer.expect(".target");
  std::string_view target = lexer.expectName();
  std::string_view suffix;
  for (unsigned number = 50; number < 1000 && !module.architecture; ++number)
    for (std::string_view candidate : {"", "a", "f"})
      if (target == concat("sm_", number, candidate)) {
        module.architecture = number;
        suffix = candidate;
      }
  if (!module.architecture)
    reject("unknown target '", target, "'");
  // The suffixes tie the code to one architecture, or to its family.
  if (module.architecture > device.architecture ||
      (suffix == "a" && module.architecture != device.architecture) ||
      (suffix == "f" && module.architecture / 10 != device.architecture / 10))
    reject("code for ", target, " cannot run on sm_", device.architecture);
  if (lexer.consumeIf(","))
    lexer.expect("debug");

  lexer.expect(".address_size");
  lexer.expect("64");
}

/// Skips a directive that has no bearing on what the program does.
bool Parser::skipAnnotation() {
  if (lexer.consumeIf(".file") || lexer.consumeIf(".loc")) {
    lexer.skipLine();
    return true;
  }
  if (!lexer.consumeIf(".pragma"))
    return false;
  lexer.consume();
  lexer.expect(";");
  return true;
}

void Parser::skipSection() {
  while (!lexer.atEnd() && lexer.peek() != "}")
    lexer.consume();
  lexer.expect("}");
}

//===----------------------------------------------------------------------===//
// Variables
//===----------------------------------------------------------------------===//

Type Parser::parseType() {
  std::optional<Type> type;
  if (lexer.atDirective())
    type = Type::parse(lexer.peek().substr(1));
  if (!type)
    lexer.rejectToken("a type");
  lexer.consume();
  return *type;
}

uint64_t Parser::parseAlignment() {
  uint64_t alignment = lexer.expectInteger(1 << 16);
  if (countOnes(alignment) != 1)
    reject("the alignment ", alignment, " is not a power of two");
  return alignment;
}

Symbol Parser::parseSymbol(Space space) {
  constexpr uint64_t maxSize = 1 << 30;
  Symbol symbol;
  symbol.space = space;
  uint64_t alignment = lexer.consumeIf(".align") ? parseAlignment() : 0;
  symbol.type = parseType();
  if (symbol.type.kind == Type::Predicate)
    reject("only a register can hold a predicate");
  symbol.size = symbol.type.totalBits() / 8;
  symbol.alignment = alignment ? alignment : symbol.size;

  // What a pointer parameter says of its target is only a hint.
  if (space == Space::Parameter && lexer.consumeIf(".ptr")) {
    lexer.consumeIf(".global");
    if (lexer.consumeIf(".align"))
      parseAlignment();
  }

  symbol.name = lexer.expectName();
  while (lexer.consumeIf("[")) {
    symbol.isUnsized = lexer.peek() == "]";
    symbol.size *= symbol.isUnsized ? 0 : lexer.expectInteger(maxSize);
    if (symbol.size > maxSize)
      reject("'", symbol.name, "' is larger than ", maxSize, " bytes");
    lexer.expect("]");
  }
  return symbol;
}

std::vector<uint8_t> Parser::parseInitializer(Type type) {
  std::vector<uint8_t> bytes;
  bool isList = lexer.consumeIf("{");
  do {
    uint64_t bits = convertLiteral(lexer.expectLiteral(), type);
    for (unsigned shift = 0; shift < type.totalBits(); shift += 8)
      bytes.push_back(bits >> shift);
  } while (isList && lexer.consumeIf(","));
  if (isList)
    lexer.expect("}");
  return bytes;
}

void Parser::parseModuleVariable(Space space) {
  Symbol symbol = parseSymbol(space);
  if (space != Space::Shared) {
    std::vector<uint8_t> bytes;
    if (lexer.consumeIf("="))
      bytes = parseInitializer(symbol.type);
    if (!symbol.isUnsized && bytes.size() > symbol.size)
      reject("'", symbol.name, "' has too many initial values");
    if (!symbol.isUnsized)
      bytes.resize(symbol.size);
    module.variables.push_back(Allocation::createVariable(
        std::string(symbol.name), bytes, symbol.alignment,
        /*writable=*/space == Space::Global));
    symbol.address = module.variables.back()->region.begin;
  }
  lexer.expect(";");
  if (!symbols.emplace(symbol.name, symbol).second)
    reject("'", symbol.name, "' is declared twice");
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void Parser::parseKernel() {
  kernelName = lexer.expectName();
  for (const Kernel &other : module.kernels)
    if (other.name == kernelName)
      reject("the kernel is defined twice");
  Kernel &kernel = module.kernels.emplace_back();
  kernel.name = kernelName;

  KernelBuilder builder(kernel, symbols);
  if (lexer.consumeIf("(") && !lexer.consumeIf(")")) {
    do {
      lexer.expect(".param");
      builder.declareSymbol(parseSymbol(Space::Parameter));
    } while (lexer.consumeIf(","));
    lexer.expect(")");
  }
  parseTuningDirectives(kernel);
  parseBody(builder);
  builder.finish(lexer.getLine());
  kernelName = {};
}

Dim3 Parser::parseDim3() {
  Dim3 extent;
  for (uint32_t *axis : {&extent.x, &extent.y, &extent.z}) {
    *axis = lexer.expectInteger(Device::maxThreadsPerBlock);
    if (!lexer.consumeIf(","))
      break;
  }
  return extent;
}

void Parser::parseTuningDirectives(Kernel &kernel) {
  while (true) {
    if (lexer.consumeIf(".maxntid"))
      kernel.maxThreads = parseDim3();
    else if (lexer.consumeIf(".reqntid"))
      kernel.requiredThreads = parseDim3();
    else if (lexer.consumeIf(".minnctapersm") || lexer.consumeIf(".maxnreg"))
      lexer.expectInteger(1 << 16);
    else if (!skipAnnotation())
      return;
  }
}

void Parser::parseBody(KernelBuilder &builder) {
  lexer.expect("{");
  builder.enterScope();
  for (unsigned depth = 1; depth;) {
    if (lexer.consumeIf("{")) {
      builder.enterScope();
      ++depth;
    } else if (lexer.consumeIf("}")) {
      builder.leaveScope();
      --depth;
    } else if (!lexer.atDirective()) {
      parseStatement(builder);
    } else if (lexer.consumeIf(".pragma")) {
      parsePragma(builder);
    } else if (!skipAnnotation()) {
      parseDeclaration(builder);
    }
  }
}

void Parser::parsePragma(KernelBuilder &builder) {
  std::string_view quoted = lexer.peek();
  if (quoted.substr(0, 1) != "\"")
    lexer.rejectToken("a string");
  Lexer words(quoted.substr(1, quoted.size() - 2));
  words.consume();
  if (words.consumeIf("used_bytes_mask"))
    builder.usedBytes = words.expectInteger(lowBits(32));
  lexer.consume();
  lexer.expect(";");
}

void Parser::parseLabel(KernelBuilder &builder, std::string_view name) {
  builder.declareLabel(name);
  if (!lexer.consumeIf(".branchtargets"))
    return;
  std::vector<std::string_view> labels;
  do
    labels.push_back(lexer.expectName());
  while (lexer.consumeIf(","));
  lexer.expect(";");
  builder.jumpTables[name] = std::move(labels);
}

void Parser::parseDeclaration(KernelBuilder &builder) {
  if (lexer.consumeIf(".shared")) {
    builder.declareSymbol(parseSymbol(Space::Shared));
  } else if (lexer.consumeIf(".local")) {
    builder.declareSymbol(parseSymbol(Space::Local));
  } else if (lexer.consumeIf(".reg")) {
    Type type = parseType();
    do {
      std::string_view name = lexer.expectName();
      std::optional<uint64_t> count;
      if (lexer.consumeIf("<")) {
        count = lexer.expectInteger(lowBits(32));
        lexer.expect(">");
      }
      builder.declareRegisters(name, type, count);
    } while (lexer.consumeIf(","));
  } else {
    lexer.rejectToken("'.reg', '.shared' or '.local'");
  }
  lexer.expect(";");
}

void Parser::parseStatement(KernelBuilder &builder) {
  Decoder decoder(lexer, builder, module.architecture);
  if (lexer.consumeIf("@"))
    decoder.parseGuard();
  if (!lexer.atName())
    lexer.rejectToken("an instruction");
  std::string_view word = lexer.consume();
  if (!decoder.isGuarded() && lexer.consumeIf(":"))
    return parseLabel(builder, word);

  decoder.start(word);
  decodeInstruction(decoder);
  builder.append(decoder.finish());
}

std::unique_ptr<Module> Module::load(std::string_view ptx,
                                     const Device &device) {
  auto module = std::make_unique<Module>();
  Parser parser(ptx, device, *module);
  try {
    parser.parseModule();
  } catch (const Error &error) {
    fail(error.status, parser.describePosition(), ": ", error.what());
  }
  return module;
}
