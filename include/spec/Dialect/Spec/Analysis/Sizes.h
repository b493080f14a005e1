//===- Sizes.h - The sizes of a program's tensors -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_ANALYSIS_SIZES_H
#define SPEC_DIALECT_SPEC_ANALYSIS_SIZES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// Whether `op` computes a number on the host, before any kernel runs.
bool isHostArithmetic(Operation *op);

/// Names `op` and its line, for a message at run time.
std::string describePlace(Operation *op);

/// Gives each tensor of an entry point a shape in terms of symbols. Sizes of
/// the arguments that must agree become one symbol. Whatever else an op needs
/// of its operands' sizes becomes a requirement, which each call checks.
class Sizes {
public:
  struct Symbol {
    /// The integer that it stands for, if the host computes it or counts it in
    /// a loop. It is null for one that the arguments give.
    Value computed;
    std::string name;
    /// What the first op to use it takes it for, if anything.
    std::optional<Extent> extent;
    int64_t limit = INT64_MAX;
    /// Whether any size depends on it.
    bool isUsed = false;
  };

  /// Reports sizes that cannot agree. Calls must be to kernels.
  static FailureOr<Sizes> analyze(func::FuncOp entry);

  ArrayRef<Symbol> getSymbols() const { return symbols; }
  /// For a list, the shape of each element.
  Shape getShape(Value tensor) const;
  Size getInteger(OpFoldResult integer) const;
  /// Returns the symbol that stands for a computed integer, if one does.
  std::optional<unsigned> findSymbol(Value integer) const;
  ArrayRef<Requirement> getRequirements(Operation *op) const;
  /// `op` is a step op, or a call of a kernel.
  ExtentSizes getExtents(Operation *op) const;
  std::string format(const Size &size) const;

private:
  friend class SizeSolver;

  Size resolve(const Size &size) const;

  SmallVector<Symbol, 0> symbols;
  /// What each symbol has turned out to be, in terms of those that remain.
  SmallVector<Size, 0> solutions;
  DenseMap<Value, Shape> shapes;
  DenseMap<Value, Size> integers;
  DenseMap<Operation *, ExtentSizes> extents;
  llvm::MapVector<Operation *, SmallVector<Requirement, 0>> requirements;
};

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_ANALYSIS_SIZES_H
