//===- EntryPoint.h - The signature of an entry point ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_ANALYSIS_ENTRYPOINT_H
#define SPEC_DIALECT_SPEC_ANALYSIS_ENTRYPOINT_H

#include "spec/Dialect/Spec/Analysis/Sizes.h"

namespace mlir::spec {

/// A public function, as its callers see it.
struct EntryPoint {
  /// An argument or a result of the function.
  struct Argument {
    bool isScalar() const { return !isa<ShapedType>(type); }
    /// A memref is updated in place.
    bool isUpdated() const { return isa<MemRefType>(type); }

    std::string name;
    /// That of each element of a list, and of the storage of packed weights.
    Type type;
    /// A scalar has no size, or the one that it gives.
    Shape shape;
    /// 0 unless it is a list.
    int64_t listLength;
    /// Null unless these are draft tokens of a known origin.
    DrawnAttr drawn;
    /// Null unless these are packed weights.
    PackedType packed;
  };

  /// Describes `function`, or reports why it cannot be compiled. It has passed
  /// `spec-inline` and `spec-wrap-elementwise`.
  static FailureOr<EntryPoint> analyze(func::FuncOp function);

  StringRef getName() const { return func::FuncOp(function).getName(); }
  /// Returns a shape as the docs write it, such as "[B, N+1, 32000]".
  std::string format(const Shape &shape) const;

  func::FuncOp function;
  Sizes sizes;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
};

/// Reports an op or a type of `function` that a program cannot hold, with the
/// way round.
LogicalResult verifyIsProgram(func::FuncOp function);

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_ANALYSIS_ENTRYPOINT_H
