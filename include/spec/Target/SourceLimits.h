//===- SourceLimits.h - Refuses IR that MLIR's parser cannot bear ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_SOURCELIMITS_H
#define SPEC_TARGET_SOURCELIMITS_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlir::spec {

/// MLIR parses, walks and prints by recursion, and has no limit of its own.
inline constexpr unsigned kMaxNesting = 256;

/// Its parser makes room for as many results as a use such as %r#9 implies.
inline constexpr unsigned kMaxResultNumber = 65535;

/// The first place at which a source passes a limit.
struct Excess {
  /// Both count from 1.
  unsigned line, column;
  std::string message;
};

/// Scans `text` without parsing it. A level of nesting is a bracket or an
/// operator of an affine expression, and an alias counts as its definition.
/// That suits JSON and pass pipelines too.
std::optional<Excess> findExcess(StringRef text);

/// Emits an error and fails if `source`, as text or bytecode, passes a limit.
LogicalResult checkSourceLimits(llvm::MemoryBufferRef source,
                                MLIRContext &context);

} // namespace mlir::spec

#endif // SPEC_TARGET_SOURCELIMITS_H
