//===- Compiler.h - Compiles spec IR to a kernel library ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_COMPILER_H
#define SPEC_TARGET_COMPILER_H

#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Spec/Analysis/EntryPoint.h"
#include "spec/Target/Pipelines.h"
#include "llvm/Support/SourceMgr.h"

#include <dlpack/dlpack.h>

namespace mlir::spec {

/// Returns a registry with all that parsing and compiling need.
DialectRegistry getCompilerRegistry();

/// A file that is parsed and checked, and its entry points.
struct Program {
  /// Adds `text` to `sources`, for diagnostics, and parses it. It may be UTF-8
  /// or UTF-16, with a byte-order mark.
  static FailureOr<Program> parse(llvm::MemoryBufferRef text,
                                  llvm::SourceMgr &sources,
                                  MLIRContext &context);

  OwningOpRef<ModuleOp> module;
  std::string source;
  std::vector<EntryPoint> entries;
};

enum class OutputKind { Library, MLIR, LLVM, PTX, Cubin };

struct CompileOptions {
  SmallVector<const Target *> targets;
  PipelineOptions pipeline;
  /// The assembler that makes cubins. Without one, a library holds PTX alone.
  std::string ptxas;
};

/// Returns the path of ptxas, or an empty string.
std::string findPtxas();

/// Returns the bytes of a library, or of another form for a single target.
/// Errors go to the context's diagnostics. Linking a library resets every
/// `cl::opt` of the process, as LLD does that.
FailureOr<std::string> compile(const Program &program, OutputKind kind,
                               const CompileOptions &options);

/// Returns whether `path` leads to a pipe or a device.
bool isStream(StringRef path);

/// Replaces `path` in one step, so that a failure leaves the old file whole. A
/// link is followed, and a stream is written in place.
llvm::Error writeFile(StringRef path, StringRef bytes);

/// Returns a C header with a typed wrapper for each entry point. Its names
/// start with that of `libraryPath`.
std::string generateHeader(const Program &program, StringRef libraryPath);

/// Returns an element type as a library's table and its callers give it.
DLDataType getDataType(Type element);

} // namespace mlir::spec

#endif // SPEC_TARGET_COMPILER_H
