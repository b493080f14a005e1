//===- Rearrangement.h - Slices, reshapes and concatenation ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_REARRANGEMENT_H
#define SPEC_LIB_REFERENCE_REARRANGEMENT_H

#include "Request.h"

namespace mlir::spec::reference {

/// Returns an array of zeros.
Array makeArray(Type type, ArrayRef<int64_t> shape);

/// Returns the elements of a stacked list, and undoes that.
std::vector<Array> unstack(const Array &list);
Array stack(ArrayRef<const Array *> elements);

/// Evaluates an op of the `tensor` dialect whose result has `shape`.
Array rearrange(Operation *op, const Environment &values,
                ArrayRef<int64_t> shape);

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_REARRANGEMENT_H
