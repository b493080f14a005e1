//===- InputFilter.h - Keeps from the server what it cannot parse ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LSP_SERVER_INPUTFILTER_H
#define SPEC_LSP_SERVER_INPUTFILTER_H

#include <cstdio>

namespace mlir::spec {

/// Returns a stream of the messages in `client`, in which a document that
/// passes a limit of SourceLimits.h is empty. The client gets an error for it.
///
/// MLIR's server has no hook between receiving a document and parsing it.
std::FILE *filterMessages(std::FILE *client);

} // namespace mlir::spec

#endif // SPEC_LSP_SERVER_INPUTFILTER_H
