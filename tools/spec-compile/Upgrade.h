//===- Upgrade.h - Rebuilds libraries from their own source ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TOOLS_SPEC_COMPILE_UPGRADE_H
#define SPEC_TOOLS_SPEC_COMPILE_UPGRADE_H

#include "spec/Target/Compiler.h"

namespace mlir::spec {

/// Rebuilds a library, or each one of a precompiled folder, for the targets,
/// depths and rows that it has. It writes nothing until all are built, and
/// `output` may be `input`.
///
/// `ptxas` is as the user gave it. Without it, a library gets cubins if it had
/// them.
LogicalResult upgrade(StringRef input, StringRef output,
                      const PipelineOptions &pipeline, StringRef ptxas);

} // namespace mlir::spec

#endif // SPEC_TOOLS_SPEC_COMPILE_UPGRADE_H
