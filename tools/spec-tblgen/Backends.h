//===- Backends.h - What spec-tblgen can write ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TOOLS_SPEC_TBLGEN_BACKENDS_H
#define SPEC_TOOLS_SPEC_TBLGEN_BACKENDS_H

#include "llvm/TableGen/Record.h"

namespace mlir::spec::tblgen {

using Backend = void(const llvm::RecordKeeper &records, llvm::raw_ostream &os);

Backend emitConstantDecls, emitExtentDecls, emitExtentDefs, emitPortDefs;
Backend emitPortDoc;
Backend emitConstantModule, emitOpModule;
Backend emitStatusHeader, emitStatusModule;

/// Says where a generated file that is checked in comes from.
std::string getNotice(const llvm::RecordKeeper &records);
void emitDocstring(llvm::StringRef text, unsigned indent,
                   llvm::raw_ostream &os);
void emitModuleHeader(llvm::StringRef docstring,
                      const llvm::RecordKeeper &records, llvm::raw_ostream &os);

} // namespace mlir::spec::tblgen

#endif // SPEC_TOOLS_SPEC_TBLGEN_BACKENDS_H
