//===- NearTies.h - Decisions that rounding could change ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_NEARTIES_H
#define SPEC_LIB_REFERENCE_NEARTIES_H

#include "Evaluation.h"

namespace mlir::spec::reference {

/// Whether f32 rounding could change what `op` gives one request, among the
/// results that are used. `batch` has their shapes.
bool isNearTie(ReferenceInterface op, const Environment &values,
               const Batch &batch, int64_t request);

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_NEARTIES_H
