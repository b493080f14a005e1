//===- Check.h - Compares outputs with the reference's --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TOOLS_SPEC_RUN_CHECK_H
#define SPEC_TOOLS_SPEC_RUN_CHECK_H

#include "spec/Reference/Interpreter.h"
#include "llvm/Support/Error.h"

namespace mlir::spec {

/// Numbers of requests. An entry point without a batch counts as one.
struct Agreement {
  int64_t agreeing;
  int64_t excused;
};

/// Describes the first difference that no near-tie excuses.
llvm::Expected<Agreement> checkOutputs(const EntryPoint &entry,
                                       const reference::Inputs &inputs,
                                       std::vector<reference::Array> outputs);

/// Formats the `index`th part of `array` that has this `shape` as nested lists.
std::string formatPart(const reference::Array &array, ArrayRef<int64_t> shape,
                       int64_t index);

} // namespace mlir::spec

#endif // SPEC_TOOLS_SPEC_RUN_CHECK_H
