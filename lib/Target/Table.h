//===- Table.h - Writes a kernel library's table --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_TARGET_TABLE_H
#define SPEC_LIB_TARGET_TABLE_H

#include "Commands.h"
#include "spec/Dialect/Kernel/IR/Kernel.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "spec/Target/Compiler.h"

namespace mlir::spec {

/// What the table records about one target.
struct TargetImage {
  struct Kernel {
    std::string symbol;
    kernel::Launch launch;
  };

  const Target *target = nullptr;
  /// In launch order.
  SmallVector<Kernel> kernels;
  /// PTX, or an object file.
  std::string code;
  std::string cubin;
};

/// What the table records about all targets alike.
struct LibraryContents {
  /// Describes a module of programs and their kernels, or reports what the
  /// format cannot hold.
  static FailureOr<LibraryContents> collect(ModuleOp module);

  std::vector<KernelSource> kernels;
  std::vector<AssembledProgram> programs;
};

/// Returns the bytes of the table that `library_format.h` describes.
std::string writeTable(StringRef source, const PipelineOptions &options,
                       const LibraryContents &contents,
                       ArrayRef<TargetImage> images);

} // namespace mlir::spec

#endif // SPEC_LIB_TARGET_TABLE_H
