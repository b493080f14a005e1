//===- SizeSolver.h - Finds the sizes of a program ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_SPEC_ANALYSIS_SIZESOLVER_H
#define SPEC_LIB_DIALECT_SPEC_ANALYSIS_SIZESOLVER_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "spec/Dialect/Spec/Analysis/Sizes.h"

namespace mlir::spec {

class SizeSolver {
public:
  explicit SizeSolver(func::FuncOp entry) : entry(entry) {}

  FailureOr<Sizes> run();

private:
  /// A size that an op calls by the name of an extent.
  struct Sighting {
    Size size;
    Extent extent;
  };

  // SizeSolver.cpp: symbols and equations.
  Size addSymbol(Value computed);
  Size useInteger(OpFoldResult integer);
  void require(Size left, Requirement::Relation relation, Size right,
               const Twine &need);
  void nameSymbols();
  LogicalResult settleRequirements();

  // SizeRules.cpp: what each op says of sizes.
  LogicalResult visit(Block &block);
  void visitArithmetic(Operation *op);
  void visitRearrangement(Operation *op);
  void visitSlice(OffsetSizeAndStrideOpInterface op, Value whole, Value part);
  void visitFormula(FormulaOpInterface op);
  LogicalResult visitStep(Operation *step);
  LogicalResult visitLoop(scf::ForOp loop);
  LogicalResult visitCall(func::CallOp call);
  /// Sets the shape of a result, which its type may fix too.
  void define(Value result, Shape shape);
  void requireSameShapes(const Shape &a, const Shape &b, const Twine &need);

  func::FuncOp entry;
  Sizes sizes;
  /// An op that knows of no drafts is vague: it takes any rows for a batch.
  SmallVector<Sighting, 0> sure, vague;
  SymbolTableCollection functions;
  /// The op that is visited, and the op of the entry point that holds or calls
  /// it.
  Operation *current = nullptr, *owner = nullptr;
};

} // namespace mlir::spec

#endif // SPEC_LIB_DIALECT_SPEC_ANALYSIS_SIZESOLVER_H
