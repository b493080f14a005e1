//===- spec-tblgen.cpp - Writes the tables of ports and limits ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backends.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/TableGen/Main.h"
#include "llvm/TableGen/TableGenBackend.h"

using namespace mlir::spec::tblgen;

static llvm::TableGen::Emitter::Opt backends[] = {
    {"gen-spec-constant-decls", emitConstantDecls,
     "Generate the C++ constants"},
    {"gen-spec-extent-decls", emitExtentDecls, "Generate the Extent enum"},
    {"gen-spec-extent-defs", emitExtentDefs,
     "Generate the extents' properties"},
    {"gen-spec-port-defs", emitPortDefs, "Generate each op's getPorts"},
    {"gen-spec-port-doc", emitPortDoc, "Generate the reference of the ports"},
    {"gen-spec-constant-module", emitConstantModule,
     "Generate Python's constants"},
    {"gen-spec-op-module", emitOpModule, "Generate Python's table of ops"},
    {"gen-spec-status-header", emitStatusHeader, "Generate the C API's codes"},
    {"gen-spec-status-module", emitStatusModule, "Generate Python's codes"}};

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::cl::ParseCommandLineOptions(argc, argv);
  return llvm::TableGenMain(argv[0], llvm::TableGenMainFn());
}
