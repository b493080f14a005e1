//===- OmittedParts.cpp - What a self-contained build leaves out ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// LLD and our code generator initialise every back end that LLVM was built
// with. These empty functions answer for those that we do not link, and give
// way to those that we do.

#include "llvm/Plugins/PassPlugin.h"

#define SPEC_OMIT(Name)                                                        \
  extern "C" [[gnu::weak]] void LLVMInitialize##Name() {}

#define LLVM_TARGET(Name)                                                      \
  SPEC_OMIT(Name##TargetInfo) SPEC_OMIT(Name##Target) SPEC_OMIT(Name##TargetMC)
#include "llvm/Config/Targets.def"

#define LLVM_ASM_PRINTER(Name) SPEC_OMIT(Name##AsmPrinter)
#include "llvm/Config/AsmPrinters.def"

#define LLVM_ASM_PARSER(Name) SPEC_OMIT(Name##AsmParser)
#include "llvm/Config/AsmParsers.def"

// Only LLD's link-time optimiser asks for extensions such as Polly.
#define HANDLE_EXTENSION(Name)                                                 \
  llvm::PassPluginLibraryInfo get##Name##PluginInfo() {                        \
    return {LLVM_PLUGIN_API_VERSION, #Name, "", [](llvm::PassBuilder &) {}};   \
  }
#include "llvm/Support/Extension.def"
