//===- Dispatch.h - What running a kernel takes ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_DISPATCH_H
#define SPEC_DIALECT_SPEC_IR_DISPATCH_H

#include "spec/Dialect/Spec/IR/Ports.h"
#include "spec/Support/Size.h"

namespace mlir::spec {

/// The size of each extent of an op that is not static.
using ExtentSizes = llvm::SmallDenseMap<Extent, Size>;

/// A relation between sizes that a call must meet.
struct Requirement {
  enum Relation { Equal, AtMost };

  Size left;
  Relation relation;
  Size right;
  /// "{0}" and "{1}" stand for the two sizes.
  std::string message;
};

/// What the kernel of a step op needs, besides its operands and results.
struct Dispatch {
  /// A buffer that only the kernel uses. Its rows have no gaps.
  struct Temporary {
    RankedTensorType type;
    Shape shape;
  };

  /// Asks `step`, which may leave all this to the defaults.
  static Dispatch describe(Operation *step, const ExtentSizes &extents);

  /// The requests: by default the batch, or 1 for an op without one.
  Size count;
  Size drafts;
  SmallVector<Temporary, 1> temporaries = {};
  SmallVector<Requirement, 0> requirements = {};
};

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_IR_DISPATCH_H
