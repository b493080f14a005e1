//===- KernelLowering.h - The seam between a kernel and a target ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_KERNELTOLLVM_KERNELLOWERING_H
#define SPEC_LIB_CONVERSION_KERNELTOLLVM_KERNELLOWERING_H

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::spec {

/// Turns a distributed kernel into an `llvm.func` with the calling convention
/// of `library_format.h`, and replaces its `kernel` and `row` ops. Upstream
/// conversions lower the rest. A target implements the pure virtual functions.
class KernelLowering {
public:
  explicit KernelLowering(MLIRContext *context) : converter(context) {}
  virtual ~KernelLowering() = default;

  /// Lowers each kernel of `module`.
  LogicalResult run(ModuleOp module);

protected:
  /// One 64-bit word of a kernel's arguments.
  struct Word {
    /// A pointer or an i64.
    Type type;
    bool isReadOnlyPointer = false;
  };

  /// Creates `function` and moves `b` into it. Returns the value of each word.
  virtual SmallVector<Value> buildFunction(kernel::Builder &b, StringRef name,
                                           ArrayRef<Word> words) = 0;

  virtual kernel::Expr buildRequest(kernel::Builder &b) = 0;
  virtual kernel::Expr buildTeam(kernel::Builder &b) = 0;
  virtual kernel::Expr buildLane(kernel::Builder &b) = 0;
  virtual kernel::Expr buildShuffle(kernel::Expr value, kernel::Expr lane) = 0;
  virtual void buildBarrier(kernel::Builder &b) = 0;
  /// Returns a pointer to memory that the team shares.
  virtual Value buildScratch(kernel::Builder &b, MemRefType type) = 0;

  virtual kernel::Expr buildMax(kernel::Expr value, kernel::Expr floor) = 0;
  /// e^x for x <= 0, or NaN. It may be flushed to 0 below 2^-126.
  virtual kernel::Expr buildExp(kernel::Expr x) = 0;

  /// Sees every op, innermost first, once sweeps, scatters and a CPU's
  /// compressions are the only `row` ops left. It must replace those, and may
  /// replace others.
  virtual void finish(kernel::Builder &b, Operation *op) = 0;

  /// Moves the body of `sweep` into a loop over some of its chunks.
  static void inlineAsLoop(kernel::Builder &b, row::SweepOp sweep, Value begin,
                           Value end, Value step);
  static Value convertType(kernel::Builder &b, Value value, Type type);
  Value buildBuffer(kernel::Builder &b, MemRefType type, Value pointer);
  Value getAddress(kernel::Builder &b, Value buffer, ValueRange indices);

  /// Converts a value of a `row.scatter` to the type of its buffer.
  static kernel::Expr toStoredInteger(kernel::Expr value, Value buffer);
  /// Returns the old value.
  static kernel::Expr updateAtomically(row::Update update, kernel::Expr value,
                                       Value address, StringRef scope = "");

  LLVMTypeConverter converter;
  /// The kernel being lowered.
  LLVM::LLVMFuncOp function;
  kernel::Launch launch;
  /// Of all its `kernel.scratch` ops.
  int64_t scratchBytes = 0;
  /// The kernel's first word.
  Value workspace;

private:
  LogicalResult lower(func::FuncOp kernel);
  SmallVector<Word> getWords(func::FuncOp kernel);
  Value buildArgument(kernel::Builder &b, Type type, ArrayRef<Value> &words);

  MemRefDescriptor getDescriptor(kernel::Builder &b, Value buffer);
  /// Returns a buffer with the sizes and strides of `buffer`, at `pointer`.
  Value withPointer(kernel::Builder &b, Value buffer, Value pointer);
  Value buildPick(kernel::Builder &b, kernel::PickOp op);
  Value buildReplacement(kernel::Builder &b, Operation *op);
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_KERNELTOLLVM_KERNELLOWERING_H
