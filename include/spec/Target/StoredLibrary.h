//===- StoredLibrary.h - Reads a library of any format --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_STOREDLIBRARY_H
#define SPEC_TARGET_STOREDLIBRARY_H

#include "spec/Target/Pipelines.h"

namespace mlir::spec {

/// What a library says of how it was built. This is the only code that knows
/// the formats which the runtime no longer reads.
struct StoredLibrary {
  /// Reads the bytes of a file, and runs none of its code. `path` is for
  /// errors.
  static llvm::Expected<StoredLibrary> read(StringRef bytes, StringRef path);

  /// Sets the depths and rows that give the same variants again. `module` is
  /// `source`, as parsed.
  void restoreVariants(ModuleOp module, PipelineOptions &options) const;

  std::string source;
  SmallVector<const Target *> targets;
  bool hasCubins = false;

  /// Format 3 records these options.
  SmallVector<int64_t> depths, rows;

  /// Formats 1 and 2 have only the variants that they gave.
  struct Variant {
    /// Counts the source's functions.
    size_t entry;
    const Target *target;
    /// It runs on blocks if `blockRows` is not 0, and then has no depth.
    int64_t depth, blockRows;
  };
  std::vector<Variant> variants;
};

} // namespace mlir::spec

#endif // SPEC_TARGET_STOREDLIBRARY_H
