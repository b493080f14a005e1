//===- EntryPoint.h - The signature of an entry point ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_ENTRYPOINT_H
#define SPEC_DIALECT_SPEC_IR_ENTRYPOINT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// A function that the compiler can turn into kernels, as its callers see it.
struct EntryPoint {
  /// An argument or a result of the function.
  struct Argument {
    /// A memref is updated in place.
    bool isUpdated() const { return isa<MemRefType>(type); }

    std::string name;
    Type type;
    SmallVector<Dim, 4> dims;
    std::optional<Extent> gives;
    /// Null unless these are draft tokens of a known origin.
    DrawnAttr drawn;
    /// The earlier input whose sizes and strides this one must have, if any.
    std::optional<unsigned> like;
    /// Null unless `type` is the storage of packed weights.
    PackedType packed;
  };

  /// Describes `function`, or reports why it is no entry point.
  static FailureOr<EntryPoint> analyze(func::FuncOp function);

  StringRef getName() const { return func::FuncOp(function).getName(); }
  /// Returns the inputs, then the outputs.
  SmallVector<Argument> getArguments() const {
    return llvm::to_vector_of<Argument>(
        llvm::concat<const Argument>(inputs, outputs));
  }
  /// Returns those, then the temporaries.
  SmallVector<Argument> getKernelArguments() const {
    return llvm::to_vector_of<Argument>(
        llvm::concat<const Argument>(inputs, outputs, temporaries));
  }

  func::FuncOp function;
  /// The op with the `StepOpInterface` whose results are returned.
  Operation *step = nullptr;
  /// The op that gives the step its logits, or null.
  LinearOp head;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  /// What the head leaves in the workspace: logits, or under `argmax` the bits
  /// of each panel's greatest logit and then the id of each. Or the two lists
  /// of keys between which a schedule sorts.
  std::vector<Argument> temporaries;
};

/// Returns the first linear op of `function`, or null.
LinearOp findLinear(func::FuncOp function);

/// Returns the group of `function`, or null.
GroupOp findGroup(func::FuncOp function);

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_IR_ENTRYPOINT_H
