//===- Arguments.h - Reads and checks the inputs of a run -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TOOLS_SPEC_RUN_ARGUMENTS_H
#define SPEC_TOOLS_SPEC_RUN_ARGUMENTS_H

#include "spec/Reference/Interpreter.h"
#include "llvm/Support/Error.h"

namespace mlir::spec {

/// Reads each input from `assignments`, of the form name=file.npy or
/// name=number, or else from `folder`/name.npy. Floats are rounded to the
/// input's type; an integer that does not fit is an error. A list is one
/// array, whose first dimension counts its elements.
llvm::Expected<reference::Inputs> readInputs(const EntryPoint &entry,
                                             ArrayRef<std::string> assignments,
                                             StringRef folder);

} // namespace mlir::spec

#endif // SPEC_TOOLS_SPEC_RUN_ARGUMENTS_H
