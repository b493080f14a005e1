//===- KernelLowering.h - The seam between row and a target ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_ROWTOLLVM_KERNELLOWERING_H
#define SPEC_LIB_CONVERSION_ROWTOLLVM_KERNELLOWERING_H

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::spec {

/// Turns a distributed kernel into an `llvm.func` with the calling convention
/// of `library_format.h`, and replaces its `row` ops. Upstream conversions
/// lower the rest. A target implements the pure virtual functions.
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
  virtual SmallVector<Value> buildFunction(row::Builder &b, StringRef name,
                                           ArrayRef<Word> words) = 0;

  virtual row::Expr buildRequest(row::Builder &b) = 0;
  virtual row::Expr buildTeam(row::Builder &b) = 0;
  virtual row::Expr buildLane(row::Builder &b) = 0;
  virtual row::Expr buildShuffle(row::Expr value, row::Expr lane) = 0;
  virtual void buildBarrier(row::Builder &b) = 0;
  /// Returns a pointer to memory that the team shares.
  virtual Value buildScratch(row::Builder &b, MemRefType type) = 0;

  virtual row::Expr buildMax(row::Expr value, row::Expr floor) = 0;
  /// e^x for x <= 0, or NaN. It may be flushed to 0 below 2^-126.
  virtual row::Expr buildExp(row::Expr x) = 0;

  /// Sees every op, innermost first, once sweeps, scatters and a CPU's
  /// compressions are the only `row` ops left. It must replace those, and may
  /// replace others.
  virtual void finish(row::Builder &b, Operation *op) = 0;

  /// Moves the body of `sweep` into a loop over some of its chunks.
  static void inlineAsLoop(row::Builder &b, row::SweepOp sweep, Value begin,
                           Value end, Value step);
  static Value convertType(row::Builder &b, Value value, Type type);
  Value buildBuffer(row::Builder &b, MemRefType type, Value pointer);
  Value getAddress(row::Builder &b, Value buffer, ValueRange indices);

  /// Converts a value of a `row.scatter` to the type of its buffer.
  static row::Expr toStoredInteger(row::Expr value, Value buffer);
  /// Returns the old value.
  static row::Expr updateAtomically(row::Update update, row::Expr value,
                                    Value address, StringRef scope = "");

  LLVMTypeConverter converter;
  /// The kernel being lowered.
  LLVM::LLVMFuncOp function;
  row::Launch launch;
  /// Of all its `row.scratch` ops.
  int64_t scratchBytes = 0;

private:
  LogicalResult lower(func::FuncOp kernel);
  SmallVector<Word> getWords(func::FuncOp kernel);
  Value buildArgument(row::Builder &b, Type type, ArrayRef<Value> &words);

  MemRefDescriptor getDescriptor(row::Builder &b, Value buffer);
  /// Returns a buffer with the sizes and strides of `buffer`, at `pointer`.
  Value withPointer(row::Builder &b, Value buffer, Value pointer);
  Value buildPick(row::Builder &b, row::PickOp op);
  Value buildReplacement(row::Builder &b, Operation *op);

  Value workspace;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_ROWTOLLVM_KERNELLOWERING_H
