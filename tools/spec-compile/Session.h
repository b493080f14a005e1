//===- Session.h - What compiling and upgrading share ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TOOLS_SPEC_COMPILE_SESSION_H
#define SPEC_TOOLS_SPEC_COMPILE_SESSION_H

#include "mlir/IR/Diagnostics.h"
#include "spec/Target/Compiler.h"

namespace mlir::spec {

inline constexpr const char *kErrorPrefix = "spec-compile: error: ";
inline const llvm::ExitOnError check(kErrorPrefix);

/// A context that prints its diagnostics, and the sources that they quote.
struct Session {
  Session();

  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler placed;
  ScopedDiagnosticHandler unplaced;
};

/// Returns the path of the header beside a library, or nothing for a stream.
/// Exits if a library or its header may not be written there.
std::optional<std::string> placeHeader(StringRef libraryPath);

} // namespace mlir::spec

#endif // SPEC_TOOLS_SPEC_COMPILE_SESSION_H
