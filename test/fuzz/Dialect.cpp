//===- Dialect.cpp - Fuzzes the dialects' syntax and verifiers ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// What parses must print as text that parses again, and is then read as a
// program and turned into commands, as spec-compile would.

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "spec/Target/Compiler.h"
#include "spec/Target/SourceLimits.h"

using namespace mlir;
using namespace mlir::spec;

/// A context is slow to make, and frees no type or attribute while it lives.
static MLIRContext &getContext() {
  constexpr int kInputsPerContext = 2000;
  static std::optional<MLIRContext> context;
  static int inputs = 0;
  if (inputs++ % kInputsPerContext == 0) {
    context.emplace(getCompilerRegistry(), MLIRContext::Threading::DISABLED);
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return *context;
}

static OwningOpRef<ModuleOp> parse(const std::string &text,
                                   MLIRContext &context) {
  return parseSourceString<ModuleOp>(text, &context);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string text(data, data + size);
  // Upstream's bytecode reader trusts its input.
  if (isBytecode({text, "input"}) || findExcess(text))
    return -1;
  MLIRContext &context = getContext();
  OwningOpRef<ModuleOp> module = parse(text, context);
  if (!module)
    return 0;

  std::string printed;
  llvm::raw_string_ostream(printed) << *module;
  if (!parse(printed, context))
    llvm::report_fatal_error("this does not parse again:\n" + Twine(printed));
  llvm::SourceMgr sources;
  FailureOr<Program> program =
      Program::parse({text, "input"}, sources, context);
  if (failed(program))
    return 0;
  PassManager pm(&context);
  pm.enableVerifier(false);
  buildFusePipeline(pm, {});
  buildCommandPipeline(pm, {});
  if (succeeded(pm.run(*program->module)) && failed(verify(*program->module)))
    llvm::report_fatal_error("this becomes invalid commands:\n" +
                             Twine(printed));
  return 0;
}
