//===- Packed.h - Writes and reads packed weights -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_PACKED_H
#define SPEC_LIB_REFERENCE_PACKED_H

#include "Evaluation.h"

namespace mlir::spec::reference {

inline constexpr int64_t kGroupSize = 32;
/// No scale is derived from a smaller magnitude.
inline constexpr float kLeastMagnitude = 0x1p-100F;

/// Returns the weights of one output.
std::vector<double> unpack(PackedType type, const Array &packed,
                           int64_t output);

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_PACKED_H
